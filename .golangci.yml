version: "2"
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, revive, unconvert]
  settings:
    depguard:
      # Each rule lists the packages of this module that some files may import. A name stands for
      # the packages below it too, unless it ends in $. Tests may import any.
      rules:
        published:
          files: ["**/pkg/drainstatus/**", "**/internal/unixsock/**", "!$test"]
          list-mode: lax
          deny: &module [{pkg: github.com/zedkube/zedkube, desc: the rule does not list it}]
        pubsub:
          files: ["**/pkg/pubsub/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/unixsock
        model:
          files: ["**/internal/model/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/config/window
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/pkg/drainstatus
        rule:
          files: ["**/internal/plan/rule/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/pkg/drainstatus
        rules: # They know nothing of each other.
          files: ["**/internal/plan/health/**", "**/internal/plan/hold/**", "**/internal/plan/request/**", "**/internal/plan/turn/**", "**/internal/plan/update/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/config/window
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/plan/rule
            - github.com/zedkube/zedkube/pkg/drainstatus
        order: # It is a source of requests.
          files: ["**/internal/plan/order/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/plan/request
            - github.com/zedkube/zedkube/internal/plan/rule
            - github.com/zedkube/zedkube/pkg/drainstatus
        readers-of-the-turns:
          files: ["**/internal/plan/estimate/**", "**/internal/plan/notice/**", "**/internal/plan/removal/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/plan/rule
            - github.com/zedkube/zedkube/internal/plan/turn
            - github.com/zedkube/zedkube/pkg/drainstatus
        storage-and-workload: # Only plan/drain knows which backends there are.
          files: ["**/internal/plan/storage/**", "**/internal/plan/workload/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/plan/rule
            - github.com/zedkube/zedkube/internal/plan/storage$
            - github.com/zedkube/zedkube/pkg/drainstatus
        drain:
          files: ["**/internal/plan/drain/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/plan/health
            - github.com/zedkube/zedkube/internal/plan/hold
            - github.com/zedkube/zedkube/internal/plan/rule
            - github.com/zedkube/zedkube/internal/plan/storage
            - github.com/zedkube/zedkube/internal/plan/turn
            - github.com/zedkube/zedkube/internal/plan/workload
            - github.com/zedkube/zedkube/pkg/drainstatus
        plan:
          files: ["**/internal/plan/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/config/window
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/plan/
            - github.com/zedkube/zedkube/pkg/drainstatus
        agent:
          files: ["**/internal/agent/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/plan$
            - github.com/zedkube/zedkube/pkg/drainstatus
        cluster:
          files: ["**/internal/cluster/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/conf/crd
            - github.com/zedkube/zedkube/internal/cluster
            - github.com/zedkube/zedkube/internal/config
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/pkg/drainstatus
        source:
          files: ["**/internal/source/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/config
            - github.com/zedkube/zedkube/internal/host
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/source
            - github.com/zedkube/zedkube/internal/unixsock
            - github.com/zedkube/zedkube/pkg/pubsub
            - github.com/zedkube/zedkube/pkg/drainstatus
        updater:
          files: ["**/internal/updater/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/host
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/updater
            - github.com/zedkube/zedkube/pkg/drainstatus
        host-and-config:
          files: ["**/internal/config/**", "**/internal/host/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/config
            - github.com/zedkube/zedkube/internal/host
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/updater
            - github.com/zedkube/zedkube/pkg/drainstatus
        report:
          files: ["**/internal/report/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/config
            - github.com/zedkube/zedkube/internal/host
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/report
            - github.com/zedkube/zedkube/pkg/drainstatus
            - github.com/zedkube/zedkube/pkg/pubsub
        site:
          files: ["**/internal/site/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/cluster
            - github.com/zedkube/zedkube/internal/config
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/plan/turn
            - github.com/zedkube/zedkube/internal/site
            - github.com/zedkube/zedkube/pkg/drainstatus
        decisions:
          files: ["**/internal/model/**", "**/internal/plan/**", "!$test"]
          list-mode: lax
          deny:
            - {pkg: os, desc: a decision does no I/O}
            - {pkg: net/http, desc: a decision does no I/O}
            - {pkg: k8s.io/client-go, desc: a decision does no I/O}
        cli: # The plan is for previews, and the adapters are for doctor and for the commands on a node.
          files: ["**/internal/cli/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/conf
            - github.com/zedkube/zedkube/internal/cli
            - github.com/zedkube/zedkube/internal/cluster
            - github.com/zedkube/zedkube/internal/config
            - github.com/zedkube/zedkube/internal/host
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/plan$
            - github.com/zedkube/zedkube/internal/plan/estimate
            - github.com/zedkube/zedkube/internal/plan/removal
            - github.com/zedkube/zedkube/internal/plan/storage$
            - github.com/zedkube/zedkube/internal/report/notify
            - github.com/zedkube/zedkube/internal/site
            - github.com/zedkube/zedkube/internal/source
            - github.com/zedkube/zedkube/internal/updater
            - github.com/zedkube/zedkube/pkg/drainstatus
            - github.com/zedkube/zedkube/pkg/zedkube
        cmd: # Beside cli, only the types and defaults that flags fill in.
          files: ["**/cmd/**", "!**/tests/**", "!$test"]
          list-mode: lax
          deny: *module
          allow:
            - github.com/zedkube/zedkube/internal/cli$
            - github.com/zedkube/zedkube/internal/cli/access
            - github.com/zedkube/zedkube/internal/cluster$
            - github.com/zedkube/zedkube/internal/cluster/kube
            - github.com/zedkube/zedkube/internal/cluster/order$
            - github.com/zedkube/zedkube/internal/config$
            - github.com/zedkube/zedkube/internal/model
            - github.com/zedkube/zedkube/internal/phrase
            - github.com/zedkube/zedkube/internal/site$
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
