"""Touching edits left to a person: both sides change one thing, or their order may matter."""

import pytest

from tests.patching.close.edits import merged

DOUBTED = {
    "one line.py": (
        "same lines",
        """
-- call(a, b)
+  call(x, b)
 + call(a, y)
""",
    ),
    "one line of imports.py": (
        "same lines",
        """
-- from typing import Any
+  from typing import Any, List
 + from typing import Any, Set
""",
    ),
    "two steps.py": (
        "order may matter",
        """
   def close(file):
+      flush(file)
 +     truncate(file)
       return file
""",
    ),
    "two ways out.py": (
        "order may matter",
        """
   def get(cached, allowed):
+      if cached:
+          return True
 +     if not allowed:
 +         return False
""",
    ),
    "two guards of one variable.py": (
        "order may matter",
        """
   def share(total, count):
+      if not count:
+          return 0
 +     if count == 0:
 +         return 0
""",
    ),
    "two reads.py": (
        "order may matter",
        """
   def load(file):
+      head = read(file)
 +     size = read(file)
       return file
""",
    ),
    "one function twice.py": (
        "order may matter",
        """
   x = 1
+  def clamp(n):
+      return min(n, 9)
 + def clamp(n):
 +     return max(n, 0)
""",
    ),
    "one name from two modules.py": (
        "nearly the same",
        """
   import abc
+  from json import loads
 + from pickle import loads
""",
    ),
    "one bit for two flags.h": (
        "nearly the same",
        """
   #define FLAG_A (1<<0)
+  #define FLAG_B (1<<1)
 + #define FLAG_C (1<<1)
""",
    ),
    "one call twice.c": (
        "nearly the same",
        """
   void run(void) {
+      free(p);
-      finish(1);
+      finish(2);
 +     free(p);
   }
""",
    ),
    "one condition.py": (
        "one expression",
        """
   ok = (
       ready
-      and size > 0
+      and size > 1
 +     or forced
   )
""",
    ),
    "one string.py": (
        "one expression",
        """
   text = (
-      "one"
+      "two"
 +     "three"
   )
""",
    ),
    "a new block around the line above.py": (
        "order may matter",
        """
   def run():
-      read()
+      with lock:
+          read()
 +     write()
""",
    ),
}


@pytest.mark.parametrize("path", DOUBTED)
def test_what_is_left_to_a_person(path):
    why, text = DOUBTED[path]
    assert why in merged(path, text)[0]
