{{- if eq .Values.role "coordinator" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "fedphm.labels" . | nindent 4 }}
  annotations: {{- toYaml .Values.coordinator.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.coordinator.service.type }}
  selector: {{- include "fedphm.selector" . | nindent 4 }}
  ports:
    - {name: nodes, port: 9092, targetPort: nodes}
{{- end }}
{{- if include "fedphm.servesPage" . }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-page
  labels: {{- include "fedphm.labels" . | nindent 4 }}
spec:
  # A page is most needed while something else in its pod is failing.
  publishNotReadyAddresses: true
  selector: {{- include "fedphm.selector" . | nindent 4 }}
  ports:
    - {name: page, port: 80, targetPort: page}
{{- end }}
