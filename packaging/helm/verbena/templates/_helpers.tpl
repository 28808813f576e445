{{- define "verbena.name" -}}
{{ ternary .Release.Name (printf "%s-verbena" .Release.Name) (contains "verbena" .Release.Name) }}
{{- end }}

{{- /* For objects of the whole cluster, which releases in two namespaces must not share. */}}
{{- define "verbena.headroomName" -}}
{{ include "verbena.name" . }}-headroom-{{ .Release.Namespace }}
{{- end }}

{{- define "verbena.selector" -}}
app.kubernetes.io/name: verbena
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "verbena.labels" -}}
{{ include "verbena.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "verbena.metadata" -}}
name: {{ include "verbena.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "verbena.labels" . | nindent 2 }}
{{- end }}

{{- define "verbena.secretName" -}}
{{ .Values.token.existingSecret | default (printf "%s-token" (include "verbena.name" .)) }}
{{- end }}

{{- /* In base64: the token that the release has, or else a new one, which is the same at every call. */}}
{{- define "verbena.token" -}}
{{- if not (hasKey .Release "verbenaToken") }}
{{- $old := lookup "v1" "Secret" .Release.Namespace (include "verbena.secretName" .) }}
{{- $_ := set .Release "verbenaToken" (dig "data" .Values.token.key "" $old | default (randAlphaNum 43 | b64enc)) }}
{{- end }}
{{- .Release.verbenaToken }}
{{- end }}

{{- /* Helm's own toToml writes 50 as 50.0, which is no count. */}}
{{- define "verbena.tomlValue" -}}
{{- $parts := list }}
{{- if kindIs "map" . }}
{{- range $key, $value := . }}
{{- $parts = append $parts (printf "%s = %s" (toJson $key) (include "verbena.tomlValue" $value)) }}
{{- end }}
{{- printf "{%s}" (join ", " $parts) }}
{{- else if kindIs "slice" . }}
{{- range . }}
{{- $parts = append $parts (include "verbena.tomlValue" .) }}
{{- end }}
{{- printf "[%s]" (join ", " $parts) }}
{{- else }}
{{- toJson . }}
{{- end }}
{{- end }}

{{- /* verbena.toml: the user's settings, and those that follow from the pod's mounts, port and rights. */}}
{{- define "verbena.settings" -}}
{{- $own := dict
      "source" (dict "host_root" "/host")
      "agent" (dict "listen" (printf ":%d" (int .Values.port)) "state_dir" "/var/lib/verbena"
                    "token_file" "/etc/verbena-token/token") }}
{{- range $table, $keys := $own }}
{{- range $key, $_ := $keys }}
{{- if hasKey (get $.Values.settings $table | default dict) $key }}
{{- fail (printf "settings.%s.%s is the chart's to set: see port, stateDir and token" $table $key) }}
{{- end }}
{{- end }}
{{- end }}
{{- if hasKey (dig "headroom" "kubernetes" dict .Values.settings) "enabled" }}
{{- fail "set headroom.publish, which also grants the right, and not settings.headroom.kubernetes.enabled" }}
{{- end }}
{{- if .Values.headroom.publish }}
{{- $_ := set $own "headroom" (dict "kubernetes" (dict "enabled" true)) }}
{{- end }}
{{- range $table, $keys := mergeOverwrite (deepCopy .Values.settings) $own }}
[{{ $table }}]
{{- range $key, $value := $keys }}
{{ toJson $key }} = {{ include "verbena.tomlValue" $value }}
{{- end }}
{{- end }}
{{- end }}
