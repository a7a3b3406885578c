{{- if and .Values.tls.mutual (not .Values.tls.secretName) }}
{{- fail "tls.mutual needs tls.secretName" }}
{{- end }}
{{- $resources := deepCopy .Values.resources }}
{{- if .Values.gpu.enabled }}
{{- $resources = merge $resources (dict "limits" (dict .Values.gpu.resource 1)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "seamask.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  progressDeadlineSeconds: {{ add (mul .Values.startupMinutes 60) 600 }}
  strategy:
    rollingUpdate:
      {{- toYaml .Values.rollingUpdate | nindent 6 }}
  selector:
    matchLabels:
      {{- include "seamask.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "seamask.labels" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.preStopSeconds 30 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      {{- range list "imagePullSecrets" "runtimeClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- if get $.Values . }}
      {{ . }}: {{ get $.Values . | toJson }}
      {{- end }}
      {{- end }}
      containers:
        - name: seamask
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - {{ printf "--runtime=%s" (.Values.runtime | default (ternary "tensorrt" "openvino" .Values.gpu.enabled)) | quote }}
            - --max-connection-age={{ .Values.maxConnectionAgeSeconds }}
            {{- range .Values.models }}
            - {{ printf "--model=%s" (toString .) | quote }}
            {{- end }}
            {{- if .Values.repository.volume }}
            - --repository=/models
            {{- end }}
            {{- if .Values.tls.secretName }}
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            {{- end }}
            {{- if .Values.tls.mutual }}
            - --tls-client-ca=/tls/ca.crt
            {{- end }}
          {{- if not .Values.gpu.enabled }}
          env:
            - {name: NVIDIA_VISIBLE_DEVICES, value: void} # the image's default would show it every GPU of the node
          {{- end }}
          ports:
            {{- if not .Values.tls.secretName }}
            - {name: http, containerPort: 8000}
            {{- end }}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          startupProbe:
            {{- include "seamask.probe" . | nindent 12 }}
            periodSeconds: 5
            failureThreshold: {{ mul .Values.startupMinutes 12 }}
          readinessProbe:
            {{- include "seamask.probe" . | nindent 12 }}
            periodSeconds: 5
            failureThreshold: 2
          livenessProbe:
            {{- include "seamask.probe" . | nindent 12 }}
            periodSeconds: 10
            failureThreshold: 9
          lifecycle:
            preStop:
              exec:
                command: [sleep, {{ .Values.preStopSeconds | quote }}]
          resources: {{ toJson $resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
            - {name: tmp, mountPath: /tmp}
            - {name: plans, mountPath: /var/cache/seamask}
            {{- if .Values.repository.volume }}
            - {name: models, mountPath: /models, readOnly: true, subPath: {{ .Values.repository.subPath | quote }}}
            {{- end }}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - name: shm
          emptyDir: {medium: Memory, sizeLimit: {{ .Values.sharedMemory | quote }}}
        - name: tmp
          emptyDir: {}
        - name: plans
          {{- .Values.planCache.volume | default (dict "emptyDir" dict) | toYaml | nindent 10 }}
        {{- with .Values.repository.volume }}
        - name: models
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- with .Values.tls.secretName }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
        {{- end }}
