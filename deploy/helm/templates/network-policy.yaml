{{- if .Values.networkPolicy.enabled }}
{{- $values := .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "fedphm.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "fedphm.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- if eq .Values.role "coordinator" }}
    - ports: [{port: nodes}]
      from: {{ toJson $values.nodesFrom }}
    {{- end }}
    {{- if include "fedphm.servesPage" . }}
    - ports: [{port: page}]
      from: {{ $values.pageFrom | default (list (dict "podSelector" dict)) | toJson }}
    {{- end }}
  {{- if eq .Values.role "node" }}
  egress:
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        {{- range $values.nodeDials }}
        - {port: {{ . }}}
        {{- end }}
  {{- end }}
{{- end }}
