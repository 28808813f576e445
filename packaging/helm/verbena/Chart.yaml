apiVersion: v2
name: verbena
description: RDMA metrics, alarms and history from every node
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
