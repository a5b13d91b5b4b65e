package turn

import (
	"strings"

	"github.com/zedkube/zedkube/internal/cluster/kube"
)

const retiredPrefix = "retired.zedkube.io/"

// retirement names a Node that has retired. Its JSON is a stored format.
type retirement struct {
	Node string `json:"node"`
	UID  string `json:"uid"`
}

func retiredKey(node string) string { return retiredPrefix + keyName(node) }

// readRetired leaves out an annotation that cannot be read, so that its node counts as missing once it is deleted.
func readRetired(annotations map[string]string) (retired map[string]string) {
	for annotation := range annotations {
		if !strings.HasPrefix(annotation, retiredPrefix) {
			continue
		}
		mark, damaged := kube.ReadMark(annotations, annotation, func(r retirement) bool { return r.UID != "" && retiredKey(r.Node) == annotation })
		if damaged {
			continue
		}
		if retired == nil {
			retired = map[string]string{}
		}
		retired[mark.Node] = mark.UID
	}
	return retired
}

func retiredPatch(node, uid string) map[string]*string {
	if uid == "" {
		return map[string]*string{retiredKey(node): nil}
	}
	return kube.MarkPatch(retiredKey(node), &retirement{Node: node, UID: uid})
}
