"""Edits that touch, and are merged."""

import random

import pytest

from tests.patching.close.edits import merged

MERGED = {
    "neighbouring lines.py": """
   def serve(request):
-      size = len(request)
+      size = len(request.body)
 -     return read(size)
 +     return read(size + 1)
""",
    "a guard below a new signature.c": """
-  int parse(char *text) {
+  static int parse(char *text, int flags) {
 +     if (!text) return -1;
       return run(text);
   }
""",
    "imports in order.py": """
   import abc
 + import html
+  import inspect
 + import json
   import sys
""",
    "a list of imports.py": """
   from .helpers import (
       alpha,
-      beta,
 +     delta,
-      gamma,
       omega,
   )
""",
    "imports.go": """
   package main
   import (
+  \t"fmt"
 + \t"io"
   \t"os"
   )
""",
    "includes.c": """
   #include <stdio.h>
+  #include <stdlib.h>
 + #include "ours.h"
""",
    "two new functions.rs": """
   fn first() {}
+
+  fn theirs() -> u8 {
+      1
+  }
 +
 + fn ours() -> u8 {
 +     2
 + }
""",
    "a function below a longer one.py": """
   def first():
       start()
+      finish()
 +
 + def ours():
 +     pass
""",
    "a method among those that the pin lacks.py": """
   class Pool:
       size = 1
-      def later(self):
-          return 1
 +     def ours(self):
 +         return 2
-      def latest(self):
-          return 3
""",
    "two new fields.py": """
   class Pool:
       def __init__(self):
+          self.idle = []
 +         self.closed = False
""",
    "two guards with one way out.c": """
   int run(char *name, int size) {
+      if (!name) return -1;
 +     if (size < 0) {
 +         return -1;
 +     }
       return start(name, size);
   }
""",
    "parameters.ts": """
   function connect(
-    host: string,
+    host: string | URL,
 -   port: number,
 +   port: number = 80,
   ) {}
""",
    "another field of one object.c": """
   void run(void) {
 +     server.depth++;
-      start = now();
+      start = server.time;
   }
""",
    "below a whole new block.mk": """
   A = 1
+  ifdef TLS
+  LIBS += -lssl
+  endif
 - ifeq ($(OS),linux)
 + ifeq ($(HOST),linux)
   B = 1
   endif
""",
    "one key in two items.yaml": """
   - name: web
     user: nobody
   - name: db
-    image: a
+    image: b
 +   user: root
""",
    "Makefile": """
-  SOURCES = a.c \\
+  SOURCES = a.c aa.c \\
 + \tours.c \\
   \tz.c
""",
}


@pytest.mark.parametrize("path", MERGED)
def test_what_is_merged(path):
    result, both = merged(path, MERGED[path])
    assert result == both


def test_a_merge_has_every_edit_of_both_sides_and_nothing_else():
    dice, made = random.Random(1), 0
    for _ in range(30):
        rows = []
        for number in range(8):
            marks = dice.choice(["  ", "  ", "- ", " -"])
            rows.append(f"{marks} key{number} = old")
            if "-" in marks and dice.random() < 0.7:
                rows.append(f"{marks.replace('-', '+')} key{number} = new")
        result, both = merged("settings.conf", "\n".join(rows))
        assert both in (None, result)
        made += both is not None
    assert made >= 10
