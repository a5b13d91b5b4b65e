# Prometheus alert rules for zedkube. docs/monitoring.md explains them.
groups:
  - name: zedkube
    rules:
      # A closed window is left out: it is meant to last for days.
      - alert: ZedkubeNeedsAPerson
        expr: sum by (node, reason) (zedkube_blockers{needs="person", reason!="WindowClosed"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is held up by {{ $labels.reason }}; zedkube status says what would clear it"
      - alert: ZedkubeOperationFailed
        expr: max by (node, reason) (zedkube_failure) > 0
        labels: {severity: warning}
        annotations:
          summary: "The last operation on {{ $labels.node }} failed with {{ $labels.reason }}"
      - alert: ZedkubeCordonedTooLong
        expr: max by (node) (zedkube_cordoned) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has been cordoned by zedkube for two hours"
      # The agent is silent while its node is down, which is when this matters most.
      - alert: ZedkubeTurnHeldTooLong
        expr: max by (node) (last_over_time(zedkube_turn_held[1d])) > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has held a turn for four hours, and other nodes may be waiting"
      - alert: ZedkubeNodeNotBack
        expr: |
          max by (node) (last_over_time(zedkube_cordoned[1d])) > 0
            unless max by (node) (zedkube_cordoned)
            unless max by (node) (last_over_time(zedkube_operation{operation="shutdown"}[1d])) > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} went down in an operation and has not come back"
      - alert: ZedkubeAgentImpaired
        expr: |
          sum by (node, reason) (zedkube_warnings{reason=~"BadInput|ReadFailed|StateLost|StateUnwritten|WriteFailed"}) > 0
            or sum by (node, reason) (zedkube_blockers{reason=~"NodeNotFound|ReadFailed|StateUnwritten|WriteFailed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The agent on {{ $labels.node }} reports {{ $labels.reason }}"
      - alert: ZedkubeAgentDown
        expr: up{job=~".*zedkube.*"} == 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The agent at {{ $labels.instance }} does not answer"
