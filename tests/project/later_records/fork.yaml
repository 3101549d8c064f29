version: 1
upstream:
  url: ../parrot.git
  tag: v0.5.0
  commit: b07d707b064a871d3c85d373fe796adffad80d51
  purl: pkg:pypi/parrot
  track: "v0.*"
pins:
  - {file: Dockerfile, pattern: "ARG BASE_TAG={tag}"}
image:
  name: 127.0.0.1:5078/parrot
  installed: {parrot/: /app/parrot/}
workarounds:
  legacy:
    reason: our clients are old
    until: none
    lines: {file: Dockerfile, text: ENV PARROT_LEGACY=1}
    args: [--host, 0.0.0.0]
  no-batching:
    retiring: true
    reason: the batcher drops repeated words
    until: pr:21
    env: {PARROT_BATCH: "0"}
gate:
  command: [python3, -m, parrot]
  env: {DRAFT_TOKENS: "4"}
  ready: {path: /health}
  volumes: ["./run-tests:/run-tests:ro"]
  leave_out: proposed
  tests:
    command: [python3, /run-tests, "{junit}", "{tests}"]
  profiles:
    batching: {env: {PARROT_BATCH: "1"}, advisory: true}
  probes:
    - name: first-decode
      guards: no-drafts
      signature: must have same reduction dim
      http: {method: POST, path: /v1/completions, json: {prompt: hi}}
    - name: repeated-words
      guards: no-batching
      http: &repeats
        method: POST
        path: /v1/completions
        json: {prompt: no no}
        expect: {json: {"$.choices[0].text": no no}}
    - name: batched-words
      profile: batching
      repeat: 1
      http: *repeats
    - name: yesterday
      repeat: 1
      chat: {request: {model: parrot, messages: [{role: user, content: Hello there}]}}
      compare: {ignore_version: true, slowdown: 5}
    - name: health
      repeat: 1
      http: {path: /health}
      compare: {accept: {v0.4.0: ["GET /health $.vendor"]}}
