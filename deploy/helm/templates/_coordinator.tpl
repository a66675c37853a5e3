{{- define "fedphm.coordinator" -}}
{{- $values := .Values.coordinator -}}
initContainers:
  # Renewing keeps the authority and the members, and lets an upgrade change the hosts.
  - name: certificate
    command:
      - sh
      - -c
      - if test -e coordinator/server.toml; then fedphm renew coordinator --host "$0"; else fedphm init coordinator --host "$0"; fi
      - {{ join "," $values.hosts | quote }}
    resources: {{- toYaml $values.resources | nindent 6 }}
    {{- include "fedphm.container" . | nindent 4 }}
containers:
  - name: server
    args:
      - server
      - coordinator
      - --out=runs
      - --every={{ $values.every }}
      {{- if $values.exposeDashboard }}
      {{- $page := printf "%s-page" .Release.Name }}
      {{- $space := printf "%s.%s" $page .Release.Namespace }}
      - --dashboard=0.0.0.0:9093
      - --dashboard-names={{ $page }},{{ $space }},{{ $space }}.svc,{{ $space }}.svc.cluster.local
      {{- else }}
      - --dashboard=127.0.0.1:9093
      {{- end }}
      {{- range $key, $value := $values.options }}
      {{- $flag := replace "_" "-" $key }}
      {{- if kindIs "bool" $value }}
      - --{{ ternary "" "no-" $value }}{{ $flag }}
      {{- else if kindIs "float64" $value }}
      {{- /* As JSON, since Go would write a million as 1e+06. */}}
      - --{{ $flag }}={{ toJson $value }}
      {{- else }}
      - {{ printf "--%s=%s" $flag (join "," $value) | quote }}
      {{- end }}
      {{- end }}
    ports:
      - {name: nodes, containerPort: 9092}
      {{- if $values.exposeDashboard }}
      - {name: page, containerPort: 9093}
      {{- end }}
    {{- include "fedphm.probes" "{scheme: HTTPS, port: nodes, path: /healthz}" | nindent 4 }}
    resources: {{- toYaml $values.resources | nindent 6 }}
    {{- include "fedphm.container" . | nindent 4 }}
{{- end }}
