"""What real Compose files hold: each thing is isolated or refused, and all of it is covered."""

import textwrap

import pytest

from fork.gate.config.problems import problems
from fork.gate.runtimes.compose.files import compose_file
from fork.gate.runtimes.compose.rules import arm_services
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from tests.support.cli import write_overlay
from tests.support.repo import write_files


def overlay_with(folder, compose, others=(), **gate):
    image = {"name": "acme/shop", "args": {"TAG": "{tag}"}, "installed": {"shop/": "/app/shop/"}}
    gate = {"compose": {"file": "compose.yaml", "service": "app"}} | gate
    write_overlay(folder, "upstream", "v1", image=image, gate=gate)
    write_files(folder, {"Dockerfile": "FROM x\n", "compose.yaml": compose, **dict(others)})
    return Overlay(folder)


def refusals(overlay):
    return [str(error) for error in problems(overlay, Ledger(overlay))]


@pytest.mark.parametrize(
    ("service", "said"),
    [
        ("{image: db, volumes: ['./data:/data']}", "can write to ./data"),
        ("{image: db, volumes: ['${DATA:-./data}:/data:z']}", "can write to ${DATA:-./data}"),
        ("{image: db, volumes: [{type: bind, source: /srv, target: /d}]}", "can write to /srv"),
        ("{build: ., volumes: ['.:/app:ro']}", "hides the image's own code"),
        ("{build: ., volumes: ['./a.py:/app/shop/a.py:ro']}", "hides the image's own code"),
        ("{build: ./proxy}", "neither the arm's image nor a finished one"),
        ("{build: {context: ., target: dev}}", "neither the arm's image nor a finished one"),
        ("{image: db, network_mode: host}", "network_mode: host"),
        ("{image: db, volumes_from: ['container:old']}", "from outside the project"),
        ("{image: db, networks: {default: {ipv4_address: 10.1.1.1}}}", "a fixed address"),
        ("{<<: *leaky}", "can write to ./logs"),
        ("{<<: *leaky, volumes: !reset []}", None),
        ("{<<: *leaky, profiles: [debug]}", None),
        ("{image: db, volumes: ['./a.sql:/a.sql:ro', 'data:/app', /cache]}", None),
        ("{image: db, network_mode: 'service:app', container_name: db, ports: ['1:1']}", None),
    ],
)
def test_what_cannot_be_isolated_is_refused_at_its_line(tmp_path, service, said):
    shared = "x-leaky: &leaky {image: db, volumes: ['./logs:/logs']}"
    text = f"\ufeff{shared}\r\nservices:\r\n  app: {{build: .}}\r\n  other: {service}"
    found = refusals(overlay_with(tmp_path, text))
    line = 1 if "<<" in service else 4
    assert [said in each and each.startswith(f"compose.yaml:{line}: ") for each in found] == (
        [True] if said else []
    )


@pytest.mark.parametrize(
    ("text", "gate", "said"),
    [
        ("services: {web: {image: a}}", {}, "compose.yaml has no service 'app'"),
        ("services: [", {}, "compose.yaml:1: is not valid YAML"),
        ("include: [gone.yaml]", {}, "the Compose file gone.yaml does not exist"),
        ("include: [compose.yaml]", {}, "includes or extends itself"),
        ("services: {app: {extends: app}}", {}, "includes or extends itself"),
        ("services: {app: {}}", {"runtime": "process"}, "needs a Docker engine"),
        ("services: {app: {}}", {"server": False}, "there is no server"),
    ],
)
def test_a_stack_that_cannot_start_is_refused(tmp_path, text, gate, said):
    assert said in refusals(overlay_with(tmp_path, text, **gate))[0]


def test_files_variables_secrets_and_workers_are_found_through_include_and_extends(
    tmp_path, monkeypatch
):
    main = """
        include: [db/compose.yaml]
        services:
          app:
            extends: {file: common/base.yaml, service: base}
            image: shop:dev
            environment: [TOKEN, "MODE=${MODE:-fast}", "TEXT=$$NOT_ONE"]
          same-build: {build: {context: ., dockerfile: Dockerfile}}
          same-image: {image: "shop:dev"}
          published: {image: "acme/shop:stable"}
          older: {image: "shop:1"}
        configs: {site: {file: ./site.conf}}
    """
    others = {
        "db/compose.yaml": "services: {db: {image: db, volumes: ['./seed:/seed:ro']}}",
        "common/base.yaml": "services: {base: {build: .., env_file: [{path: a.env}]}}",
        "common/a.env": "PASSWORD='hunter2hunter2'\nHOST=${DB_HOST}\n",
        ".gitignore": "*.env\n",
    }
    monkeypatch.setenv("TOKEN", "a-long-token")
    monkeypatch.setenv("MODE", "1")
    overlay = overlay_with(tmp_path, textwrap.dedent(main), others)
    stack = compose_file(overlay)
    assert refusals(overlay) == []
    assert stack.paths == [
        *(".env", "common/a.env", "common/base.yaml", "compose.yaml"),
        *("db/.env", "db/compose.yaml", "db/seed", "site.conf"),
    ]
    assert stack.variables == {"TOKEN", "MODE", "DB_HOST", "COMPOSE_PROFILES"}
    assert {"hunter2hunter2", "a-long-token"} <= {*stack.secrets().values()} - {"1"}
    own = arm_services(stack.services, "app", overlay.config.image, tmp_path)
    assert own == ["app", "same-build", "same-image", "published"]


@pytest.mark.parametrize(
    ("image", "environment", "name"),
    [
        ("db:${TAG}", {}, "db:7"),
        ("db:$TAG", {"TAG": "8"}, "db:8"),
        ("db:${TAG:-6}", {"TAG": ""}, "db:6"),
        ("db:${OWN-6}", {}, "db:6"),
        ("db:${TAG:?needed}", {}, "db:7"),
        ("db:${TAG:+7}", {}, "db:${TAG:+7}"),
    ],
)
def test_an_images_name_is_filled_in_as_compose_does_or_not_at_all(
    tmp_path, image, environment, name
):
    files = {".env": "TAG=7\n", "db.env": "OWN=5\n"}
    overlay = overlay_with(tmp_path, "services: {app: {build: ., env_file: db.env}}", files)
    assert compose_file(overlay).filled(image, environment) == name
