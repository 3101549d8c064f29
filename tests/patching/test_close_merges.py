"""Edits that touch: which are merged, and which are left to a person."""

import random

import pytest

from fork.patching.rebase.close.file import merge_closely
from fork.patching.rebase.close.weave import Doubt


def merged(path, text, lacks=()):
    """In `text`, the first two columns say who removes (-) or adds (+) a line: upstream, then the
    patch. Returns the result, or the doubt, and the file with both sides' edits in that order."""
    rows = [(line[:2].ljust(2), line[3:] + "\n") for line in text.strip("\n").split("\n")]

    def version(*columns):
        return "".join(
            line
            for marks, line in rows
            if not any(marks[n] == "-" for n in columns)
            and ("+" not in marks or any(marks[n] == "+" for n in columns))
        ).encode()

    def lacking(names, _):
        return {name for name in names if name.decode() in lacks}

    try:
        return merge_closely(path, (version(0), version(), version(1)), lacking)[0], version(0, 1)
    except Doubt as doubt:
        return str(doubt), None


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
    "a block that is gone.py": (
        "another block",
        """
   def run(job):
       if job.ready:
           start(job)
-      if job.failed:
-          log(job)
 +         retry(job)
       return job
""",
    ),
    "a bare if.c": (
        "another block",
        """
   void run(int job) {
       start(job);
+      if (job > 1)
 -     stop(job);
 +     stop(job); log(job);
   }
""",
    ),
    "a decorator.py": (
        "another block",
        """
   x = 1
 + @cached
-  def one():
-      return 1
   def two():
       return 2
""",
    ),
    "another ifdef.c": (
        "another block",
        """
-  #ifdef WITH_TLS
+  #ifndef WITH_TLS
 + int ours = 1;
   int last;
   #endif
""",
    ),
    "another section.ini": (
        "another block",
        """
   [server]
   port = 1
-  [client]
-  retries = 2
 + timeout = 3
""",
    ),
    "after a return.py": (
        "never be reached",
        """
   def run(job):
-      finish(job)
+      return finish(job)
 +     release(job)
""",
    ),
    "a moved line.c": (
        "moved the line",
        """
   void run(void) {
       start();
       prepare();
-      buffer = malloc(size);
 +     if (!buffer) return;
       first();
       second();
       third();
+      buffer = malloc(size);
   }
""",
    ),
    "a lock that is gone.c": (
        "uses mutex,",
        """
   void run(void) {
       start();
-      lock(&mutex);
 +     unlock(&mutex);
       finish();
   }
""",
    ),
    "a renamed field.py": (
        "uses size,",
        """
   def start(self):
-      self.size = 1
+      self.length = 1
 +     print(self.size)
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
    "a renamed variable.go": (
        "use size,",
        """
   package main
   func other(size int) int { return size }
   func run(text string) {
-  \tsize := len(text)
+  \tlength := len(text)
 + \tcheck(size)
   \tfinish()
   }
""",
    ),
    "an import that is gone.py": (
        "use warnings,",
        """
-  import warnings
 + import zlib
   x = 1
   y = 2
 + warnings.warn(zlib)
""",
    ),
    "an import that is still used.py": (
        "use os,",
        """
 - import os
+  import re
   x = 1
+  y = os.sep
""",
    ),
    "a helper of another file.c": (
        "use later_helper,",
        """
   void run(int job) {
-      start(job);
+      start(job, 0);
 +     later_helper(job);
   }
""",
    ),
    "a variable.sh": (
        "use limit,",
        """
   set -e
-  limit=3
+  most=3
 + echo $limit
   exit
""",
    ),
    "a key further down.yaml": (
        "timeout twice",
        """
   server:
     port: 1
-    host: a
+    host: b
 +   timeout: 5
     last: 1
+    timeout: 3
""",
    ),
    "a case further down.js": (
        "case 2 twice",
        """
   function f(x) {
     switch (x) {
       case 1:
-        return one();
+        return uno();
 +     case 2:
 +       return two();
       case 3:
         return three();
+      case 2:
+        return dos();
     }
   }
""",
    ),
    "a target further down.mk": (
        "install twice",
        """
   all:
-  \tcc a.c
+  \tcc -O a.c
 + install:
 + \tcp a /bin
   clean:
   \trm a
+  install:
+  \tcp a /usr/bin
""",
    ),
    "a break that is gone.c": (
        "fall into",
        """
   void f(int x) {
       switch (x) {
       case 1:
           one();
-          break;
 +     case 2:
 +         two();
 +         break;
       case 3:
           three();
       }
   }
""",
    ),
    "a guard after the use.c": (
        "both now use p",
        """
   int f(struct s *p) {
-      int n = 0;
+      int n = p->size;
 +     if (!p) return -1;
       return run(p, n);
   }
""",
    ),
    "a use after the free.c": (
        "both now use p",
        """
   void f(struct s *p) {
       start(p);
 +     free(p);
-      log_it(0);
+      log_it(p->id);
   }
""",
    ),
    "a return that keeps the lock.c": (
        "takes or gives up",
        """
   int f(int n) {
-      prepare(n);
+      pthread_mutex_lock(&m);
 +     if (n < 0) return -1;
       run(n);
+      pthread_mutex_unlock(&m);
       return 0;
   }
""",
    ),
    "another condition.mk": (
        "another block",
        """
-  ifeq ($(OS),linux)
+  ifneq ($(OS),linux)
 + CFLAGS += -DLINUX
   LIBS += -lx
   endif
""",
    ),
    "a test turned round.py": (
        "another block",
        """
   def f(user):
-      if user.is_admin:
+      if not user.is_admin:
 +         grant(user)
           log(user)
""",
    ),
    "another function.py": (
        "another block",
        """
-  def read_file(self, path):
+  def delete_file(self, path):
 +     self.reads += 1
       self.go(path)
""",
    ),
    "another table.toml": (
        "another block",
        """
   [[bin]]
   name = "a"
-  [[bin]]
-  name = "b"
 + path = "b.rs"
""",
    ),
    "another stage/Dockerfile": (
        "another block",
        """
   FROM a AS build
   RUN make
-  FROM b
-  COPY x y
 + USER nobody
""",
    ),
    "another branch.cmake": (
        "another block",
        """
   if(WIN32)
   add(a)
-  else()
-  add(b)
 + add(c)
   endif()
""",
    ),
    "after a catch-all.rs": (
        "never be reached",
        """
   fn f(x: K) -> u8 {
       match x {
-          K::A => 1,
+          _ => 1,
 +         K::B => 2,
       }
   }
""",
    ),
    "a use before it is set.py": (
        "no longer set",
        """
   def f(a):
-      n = len(a)
 +     check(n)
       one()
       two()
       three()
       four()
+      n = len(a) + 1
""",
    ),
    "after an exec.sh": (
        "never be reached",
        """
   setup
-  run
+  exec run
 + cleanup
""",
    ),
    "a comma.json": (
        "not parse",
        """
   {
     "a": 1,
 -   "b": 2,
 +   "b": 3,
-    "c": 4
+    "c": 4,
   }
""",
    ),
}


@pytest.mark.parametrize("path", DOUBTED)
def test_what_is_left_to_a_person(path):
    why, text = DOUBTED[path]
    assert why in merged(path, text, lacks=["later_helper"])[0]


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
