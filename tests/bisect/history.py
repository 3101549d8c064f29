"""The gate's shop, with a history to search.

v1     has the wrong name, and is on a release branch with a pick of `stock`
       on main: `stock`, a commit that does not start, and pull request 7, in which `rounding`
       breaks the price by deleting a file
v2     is on a release branch of its own
       on main: `rewrite` keeps the name's patch from fitting, `repair` mends the price, and
       `spelling` the name
v3
"""

from tests.gate.shop import MAIN, NAME
from tests.support.repo import Repo

QUIRKS = "import importlib.util\nROUNDS_DOWN = not importlib.util.find_spec('shop.exact')\n"
STOCK = '"out"', '"sold out"'


class ShopHistory(Repo):
    def __init__(self, path):
        super().__init__(path)
        first = {"__main__": MAIN, "price": "TOTAL = 3\n", "name": 'TEXT = "shop"\n'}
        first |= {"quirks": QUIRKS, "exact/__init__": "# No rounding.\n"}
        self.commit("Start", {f"shop/{name}.py": text for name, text in first.items()})
        self.git("branch", "1.x")
        self.commit("Add notes", {"NOTES": "1\n"})
        self.stock = self.commit("Say sold out", {"shop/__main__.py": MAIN.replace(*STOCK)})
        self.git("branch", "rounding")
        self.commit("Tidy up", {"shop/price.py": "TOTAL = (\n"})
        self.commit("Close the bracket", {"shop/price.py": "TOTAL = 3\n"})
        self.git("checkout", "-q", "rounding")
        self.commit("Plan the rounding", {"PLAN": "round\n"})
        self.rounding = self.commit("Round down", {"shop/exact/__init__.py": None})
        self.commit("Drop the plan", {"PLAN": None})
        self.git("checkout", "-q", "main")
        self.git("merge", "-q", "--no-ff", "-m", "Merge pull request #7 from a/b", "rounding")
        self.git("branch", "2.x")
        self.rewrite = self.commit("Quote the name", {"shop/name.py": "TEXT = 'shop'\n"})
        self.repair = self.commit("Never round (#9)", {"shop/quirks.py": "ROUNDS_DOWN = False\n"})
        self.unquoted = self.commit("Quote it as before", {"shop/name.py": 'TEXT = "shop"\n'})
        self.spelling = self.commit("Spell the name", {"shop/name.py": 'TEXT = "Shop"\n'})
        self.commit("Release 3", {"shop/VERSION": "3\n"}, tag="v3")
        self.git("checkout", "-q", "1.x")
        self.git("cherry-pick", "-x", self.stock)
        self.commit("Release 1", {"shop/VERSION": "1\n"}, tag="v1")
        self.git("checkout", "-q", "2.x")
        self.commit("Release 2", {"shop/VERSION": "2\n"}, tag="v2")
        self.git("checkout", "-q", "main")
        self.patches = {NAME: (self.patch(self.spelling), self.spelling)}
