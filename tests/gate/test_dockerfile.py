"""What the gate reads in a Dockerfile: its base, and the files that it takes."""

import pytest

from fork.gate.config import named_files
from fork.gate.images import dockerfile
from fork.overlay.overlay import load
from tests.support.cli import write_overlay
from tests.support.repo import write_files

SPELLINGS = {
    "plain": str.encode,
    "windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n").rstrip()).encode(),
}
spelled = pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)


@spelled
@pytest.mark.parametrize(
    "text",
    [
        "FROM base:v1\nRUN python3 <<EOF\nfrom vllm import LLM\nEOF\n",
        "FROM base:v1\nRUN <<-'A' cat >a && cat 3<<\"B\"\nFROM a\n\tA\nFROM b\n B\nFROM c\nB\n",
        "FROM base:v1\nRUN cat << END \\\n  >file\nfrom x import y \\\nEND\n",
        "FROM base:v1 \nRUN python3 <<EOF \nfrom x import y \nEOF \n",
        "FROM base:v1\nCOPY <<EOF /app/x.py\nfrom x import y\nEOF\n",
        "FROM base:v1\nONBUILD RUN <<EOF\nfrom x import y\nEOF\n",
        "FROM other\nRUN echo '<<EOF' $(( 1 << 2 ))\nFROM base:v1\nRUN <<EOF\nEOF\n",
        "FROM base:v1\nRUN python3 -c ' \\ \n# a comment\n\nfrom x import y'\n",
        "# escape=`\nFROM other\nWORKDIR C:\\\nFROM `\n base:v1\nRUN echo `\nfrom x\n",
        "# A comment.\n# escape=`\nFROM \\\n base:v1\n",
        "FROM base:v1\n# page\x0cFROM other\n",
        "from\t--platform=linux/amd64 base:v1 as Release\nFROM other AS b\nFROM release\n",
        'ARG A="base" B=release-v1.2\nARG T=${B#*-}\nFROM ${NONE:+x/}${NONE:-$A}:${T%.*}\n',
        "ARG GIVEN=v0\nFROM other\nARG GIVEN=v2\nFROM base:$GIVEN\n",
    ],
)
def test_the_base_is_what_the_last_stage_goes_back_to(text, spell):
    assert dockerfile.base_image(spell(text), {"GIVEN": "v1"}) == "base:v1"


FILES = {"start.sh", ".env", "my file", "conf/a.py", "conf/b.py", "conf/c.py", "v1/x", "v2/x"}
CONF = {"conf/a.py", "conf/b.py", "conf/c.py"}


@spelled
@pytest.mark.parametrize(
    ("text", "bound"),
    [
        ("COPY conf/[ab].py start.sh /app/", {"conf/a.py", "conf/b.py", "start.sh"}),
        ("COPY conf/[^a-b].py *env /app/", {"conf/c.py", ".env"}),
        ('COPY --chown=1 ["my file", "conf/[a].py", "/app/"]', {"my file", "conf/a.py"}),
        ("ADD --chmod=755 \\\n# why\n ../start.sh https://host/conf /app/", {"start.sh"}),
        ("COPY <<EOF start.sh /app/\nCOPY conf /\nEOF", {"start.sh"}),
        ("COPY --from=builder start.sh /\nCOPY conf /--from=x", CONF),
        ("ARG N=a\nENV D=conf F=$N.py\nCOPY ${D}/$F /", {"conf/a.py"}),
        ("ENV D conf\nFROM first\nARG OUTER\nCOPY $D/$OUTER /", {"conf/b.py"}),
        ("ARG GIVEN=a\nCOPY conf/$GIVEN.py /", {"conf/c.py"}),
        ("ARG RELEASE\nCOPY v$RELEASE/x /", {"v1/x", "v2/x"}),
        ("COPY conf/${FROM_THE_BASE:-a}.py /", CONF),
        ("COPY --parents conf/**/a.py /", CONF),
        ("ONBUILD COPY start.sh /", {"start.sh"}),
        (
            "RUN --mount=type=bind,src=conf,dst=/c --mount=source=start.sh,dst=/s x",
            CONF | {"start.sh"},
        ),
        ("RUN --mount=type=cache,source=conf,dst=/c --mount=from=a,src=conf,dst=/d x", set()),
        ("RUN --mount=target=/src sh /src/start.sh", {"start.sh"}),
        ("COPY $FROM_THE_BASE /", FILES),
        ("INCLUDE more.dockerfile", FILES),
    ],
)
def test_a_receipt_is_bound_to_what_the_build_takes(tmp_path, text, bound, spell):
    image = {"name": "app", "args": {"GIVEN": "c", "RELEASE": "{version}"}}
    write_overlay(tmp_path, "upstream", "v1", image=image)
    write_files(tmp_path, dict.fromkeys(FILES, "x"))
    data = spell(f"ARG OUTER=b.py\nFROM base AS first\n{text}\n")
    found = set(named_files.of_dockerfile(load(tmp_path), data))
    assert found == bound


def test_only_what_can_change_the_image_is_essential():
    def essence(text):
        return dockerfile.essentials_above_base(text.encode(), {})

    script = "RUN <<EOF\nlabel = 1\nEOF\n"
    usual = essence(f"ARG V=1\nFROM base:v1\nARG V\n{script}")
    renamed = f"ARG V=1\nARG I=mirror/base\nFROM $I:v1@sha256:ab\n# Why.\nARG  V\n{script}LABEL a=b"
    assert essence(renamed) == usual
    assert essence(f"ARG V=2\nFROM base:v1\nARG V\n{script}") != usual
    assert essence(f"ARG V=1\nFROM base:v1\nARG V\n{script.replace('1', '2')}") != usual


@pytest.mark.parametrize("ending", ["RUN a", "RUN a \\\n", "RUN a \\ \r\n\r\n# The end.\r\n"])
def test_labels_stand_on_their_own_however_the_file_ends(ending):
    labelled = dockerfile.with_labels(f"FROM base\n{ending}".encode(), {"k": "v"})
    rows = [(row.keyword, row.rest) for row in dockerfile.instructions(labelled)]
    assert rows == [("FROM", "base"), ("RUN", "a"), ("LABEL", 'k="v"')]
