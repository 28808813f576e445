# Alert rules for agents that are scraped under the job name "verbena".
groups:
  # The agent knows which ports are meant to work and who leaks, so this passes its alarms on.
  # Leave this group out if the agents send to Alertmanager themselves.
  - name: verbena-alarms
    rules:
      - alert: RdmaAlarm
        expr: verbena_alarms_firing > 0
        annotations:
          summary: '{{ $labels.rule }} on {{ $labels.instance }} {{ $labels.device }}'
          description: Run `verbena top` on the node and press a, for the details and the remedy.

  # What an agent cannot see by itself.
  - name: verbena
    rules:
      - alert: RdmaAgentDown
        expr: up{job="verbena"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.instance }} does not answer
          description: No RDMA alarm can come from this node. See `systemctl status verbena-agent` there.

      - alert: RdmaAgentSettingsRefused
        expr: verbena_agent_reload_failed == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.instance }} refused its new settings
          description: It runs on the old ones, and would not start again. Its log names the mistake.

      - alert: RdmaNotificationsStuck
        expr: verbena_notifications_queued > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Alarms from {{ $labels.instance }} do not reach {{ $labels.receiver }}
          description: They wait in a bounded queue on the node. Check the receiver.

      # The counters of waiting and of traffic reach their maximum on a healthy port.
      - alert: RdmaCounterSaturated
        expr: verbena_port_saturated{counter!~"transmit_wait|.*_(bytes|packets)"} == 1
        for: 1h
        labels:
          severity: info
        annotations:
          summary: '{{ $labels.counter }} of {{ $labels.instance }} {{ $labels.device }} is at its maximum'
          description: New events no longer show. Look into the link, then reset the counter with perfquery.

      - alert: RdmaFirmwareDiffers
        expr: count by (board_id) (count by (board_id, firmware) (verbena_device_info{board_id!="", firmware!=""})) > 1
        for: 24h
        labels:
          severity: info
        annotations:
          summary: Boards of type {{ $labels.board_id }} run {{ $value }} firmware versions
          description: '`verbena fleet` names the nodes that differ.'
