"""Touching edits left to a person: a name is gone, given twice, or used by both sides."""

import pytest

from tests.patching.close.edits import merged

DOUBTED = {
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
}


@pytest.mark.parametrize("path", DOUBTED)
def test_what_is_left_to_a_person(path):
    why, text = DOUBTED[path]
    assert why in merged(path, text, lacks=["later_helper"])[0]
