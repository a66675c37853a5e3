{{- define "fedphm.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: {{ .Values.role }}
{{- end }}

{{- define "fedphm.labels" -}}
{{ include "fedphm.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end }}

{{/* Not empty if the pod serves a page to the rest of the cluster. */}}
{{- define "fedphm.servesPage" -}}
{{- if ternary .Values.node.fleetPage.enabled .Values.coordinator.exposeDashboard (eq .Values.role "node") }}true{{ end }}
{{- end }}

{{/* What every container has. It ends inside `env`, so that a container can add to that. */}}
{{- define "fedphm.container" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
workingDir: /work
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: work, mountPath: /work}
  - {name: tmp, mountPath: /tmp}
  {{- if eq .Values.role "node" }}
  - {name: invitation, mountPath: /invitation, readOnly: true}
  {{- if .Values.node.data.existingClaim }}
  - {name: data, mountPath: /data, readOnly: true}
  {{- end }}
  {{- end }}
env:
  - {name: FEDPHM_CACHE, value: /work/cache}
  - {name: FEDPHM_LOG_FORMAT, value: {{ .Values.logFormat }}}
  {{- if and (eq .Values.role "node") .Values.node.data.path }}
  - {name: FEDPHM_DATA, value: {{ .Values.node.data.path | quote }}}
  {{- end }}
  {{- with .Values.env }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* The probes of a container that answers the given `httpGet`. */}}
{{- define "fedphm.probes" -}}
startupProbe: {httpGet: {{ . }}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 120}
readinessProbe: {httpGet: {{ . }}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
livenessProbe: {httpGet: {{ . }}, periodSeconds: 30, timeoutSeconds: 10, failureThreshold: 6}
{{- end }}
