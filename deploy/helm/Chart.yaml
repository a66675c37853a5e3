apiVersion: v2
name: fedphm
description: A fedphm coordinator, or an airline's node with its fleet page
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
