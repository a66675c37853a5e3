{{- define "fedphm.node" -}}
{{- $values := .Values.node -}}
initContainers:
  # A node keeps its folder beside its config. A link puts that on the volume, and still follows
  # a change to the Secret.
  - name: link
    command: [ln, -sf, /invitation/node.toml, node.toml]
    resources: {{- toYaml $values.resources | nindent 6 }}
    {{- include "fedphm.container" . | nindent 4 }}
containers:
  - name: node
    args: [node, node.toml]
    # The node touches this file whenever it has polled the server or tried to.
    {{- $contact := `{command: [sh, -c, "find node.node/last-contact -mmin -2 | grep -q ."]}` }}
    startupProbe: {exec: {{ $contact }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 180}
    livenessProbe: {exec: {{ $contact }}, periodSeconds: 60, timeoutSeconds: 5, failureThreshold: 10}
    resources: {{- toYaml $values.resources | nindent 6 }}
    {{- include "fedphm.container" . | nindent 4 }}
  {{- if $values.fleetPage.enabled }}
  - name: fleet-page
    args: [serve, node.toml, "--bind=0.0.0.0:8090"]
    ports:
      - {name: page, containerPort: 8090}
    {{- include "fedphm.probes" "{port: page, path: /healthz}" | nindent 4 }}
    resources: {{- toYaml $values.fleetPage.resources | nindent 6 }}
    {{- include "fedphm.container" . | nindent 4 }}
      - name: FEDPHM_TOKEN
        valueFrom:
          secretKeyRef: {name: {{ $values.secret | quote }}, key: token}
  {{- end }}
{{- end }}
