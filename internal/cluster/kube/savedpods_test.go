package kube

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAManifestHasOnlyWhatANewPodMayHave(t *testing.T) {
	pod, _ := (&Client{}).convertPod(parsePod(t, `
metadata: {namespace: apps, name: modbus, uid: u, resourceVersion: "7", finalizers: [f], labels: {app: modbus}, annotations: {note: n1}}
spec:
  nodeName: n3
  priorityClassName: plant
  priority: 10
  overhead: {cpu: 1}
  containers: [{name: main, image: v1}]
  ephemeralContainers: [{name: debugger}]
  volumes: [{name: data, persistentVolumeClaim: {claimName: db}}]
status: {phase: Running}`))
	assert.JSONEq(t, `{"apiVersion": "v1", "kind": "Pod", "status": {},
		"metadata": {"namespace": "apps", "name": "modbus", "labels": {"app": "modbus"}, "annotations": {"note": "n1"}},
		"spec": {"nodeName": "n3", "priorityClassName": "plant", "containers": [{"name": "main", "image": "v1", "resources": {}}],
			"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "db"}}]}}`, string(pod.Manifest))
}

func TestAPodHasNoManifestIfNoneMayBeMadeFromIt(t *testing.T) {
	for _, text := range []string{
		`metadata: {name: p, ownerReferences: [{kind: ReplicaSet, uid: u, controller: true}]}`,
		`{metadata: {name: p}, spec: {restartPolicy: Never}}`,
		`{metadata: {name: p}, spec: {volumes: [{name: scratch, ephemeral: {}}]}}`,
	} {
		pod, _ := (&Client{}).convertPod(parsePod(t, text))
		assert.Nil(t, pod.Manifest, text)
	}
}
