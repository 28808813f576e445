# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: an alarm is passed on with its severity, and ends with its series
    interval: 1m
    input_series:
      - series: verbena_alarms_firing{instance="a", rule="link_down", severity="critical", device="mlx5_0", port="1"}
        values: 1 1 stale
    alert_rule_test:
      - eval_time: 1m
        alertname: RdmaAlarm
        exp_alerts:
          - exp_labels: {instance: a, rule: link_down, severity: critical, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: link_down on a mlx5_0
              description: Run `verbena top` on the node and press a, for the details and the remedy.
      - {eval_time: 3m, alertname: RdmaAlarm}

  - name: a dead agent alerts; a restart or another job does not
    interval: 1m
    input_series:
      - {series: 'up{job="verbena", instance="a"}', values: 0x10}
      - {series: 'up{job="verbena", instance="b"}', values: 1x4 0 0 1x3}
      - {series: 'up{job="node", instance="c"}', values: 0x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: RdmaAgentDown
        exp_alerts:
          - exp_labels: {job: verbena, instance: a, severity: warning}
            exp_annotations:
              summary: The agent on a does not answer
              description: No RDMA alarm can come from this node. See `systemctl status verbena-agent` there.

  - name: refused settings alert until they are mended
    interval: 1m
    input_series:
      - {series: 'verbena_agent_reload_failed{instance="a"}', values: 1x6 0x3}
    alert_rule_test:
      - eval_time: 6m
        alertname: RdmaAgentSettingsRefused
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations:
              summary: The agent on a refused its new settings
              description: It runs on the old ones, and would not start again. Its log names the mistake.
      - {eval_time: 8m, alertname: RdmaAgentSettingsRefused}

  - name: a queue that never empties alerts; a busy one does not
    interval: 1m
    input_series:
      - {series: 'verbena_notifications_queued{instance="a", receiver="webhook"}', values: 0 1+1x12}
      - {series: 'verbena_notifications_queued{instance="b", receiver="webhook"}', values: 3x5 0 2x5}
    alert_rule_test:
      - eval_time: 11m
        alertname: RdmaNotificationsStuck
        exp_alerts:
          - exp_labels: {instance: a, receiver: webhook, severity: warning}
            exp_annotations:
              summary: Alarms from a do not reach webhook
              description: They wait in a bounded queue on the node. Check the receiver.

  - name: a saturated counter alerts after an hour
    interval: 1m
    input_series:
      - {series: 'verbena_port_saturated{instance="a", device="mlx5_0", counter="link_downed"}', values: 1x70}
      - {series: 'verbena_port_saturated{instance="a", device="mlx5_0", counter="transmit_wait"}', values: 1x70}
      - {series: 'verbena_port_saturated{instance="a", device="mlx5_0", counter="receive_bytes"}', values: 1x70}
    alert_rule_test:
      - {eval_time: 30m, alertname: RdmaCounterSaturated}
      - eval_time: 61m
        alertname: RdmaCounterSaturated
        exp_alerts:
          - exp_labels: {instance: a, device: mlx5_0, counter: link_downed, severity: info}
            exp_annotations:
              summary: link_downed of a mlx5_0 is at its maximum
              description: New events no longer show. Look into the link, then reset the counter with perfquery.

  - name: firmware is compared within a type of board, once an upgrade has had a day
    interval: 1m
    input_series:
      - {series: 'verbena_device_info{instance="a", board_id="X", firmware="1"}', values: 1x1500}
      - {series: 'verbena_device_info{instance="b", board_id="X", firmware="2"}', values: 1x1500}
      - {series: 'verbena_device_info{instance="c", board_id="Y", firmware="3"}', values: 1x1500}
      - {series: 'verbena_device_info{instance="d", board_id="Y", firmware="3"}', values: 1x1500}
    alert_rule_test:
      - {eval_time: 23h, alertname: RdmaFirmwareDiffers}
      - eval_time: 24h1m
        alertname: RdmaFirmwareDiffers
        exp_alerts:
          - exp_labels: {board_id: X, severity: info}
            exp_annotations:
              summary: Boards of type X run 2 firmware versions
              description: '`verbena fleet` names the nodes that differ.'
