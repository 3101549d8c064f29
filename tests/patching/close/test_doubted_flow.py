"""Touching edits left to a person: the patch's lines would run elsewhere, or not at all."""

import pytest

from tests.patching.close.edits import merged

DOUBTED = {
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
    assert why in merged(path, text)[0]
