apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "fedphm.labels" . | nindent 4 }}
spec:
  # One process owns the volume and the identity on it, so the old pod ends before the new starts.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "fedphm.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fedphm.labels" . | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service named fedphm would otherwise set variables that look like fedphm's own.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        # Otherwise each start would open the private keys to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      {{- include (printf "fedphm.%s" .Values.role) . | nindent 6 }}
      volumes:
        - name: work
          persistentVolumeClaim:
            claimName: {{ .Values.persistence.existingClaim | default .Release.Name | quote }}
        - name: tmp
          emptyDir: {}
        {{- if eq .Values.role "node" }}
        - name: invitation
          secret:
            secretName: {{ .Values.node.secret | quote }}
            defaultMode: 0440
            items: [{key: node.toml, path: node.toml}]
        {{- with .Values.node.data.existingClaim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}
        {{- end }}
        {{- end }}
