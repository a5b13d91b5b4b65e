package kube

import (
	"encoding/json"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/model"
)

// Kured returns a store of the lock that kured keeps on its DaemonSet.
func (c *Client) Kured(ref model.Ref, annotation string) *cache.Store[[]model.KuredLock] {
	return cache.New("kured's lock", c.apps.DaemonSets(ref.Namespace), func(s *appsv1.DaemonSet) ([]model.KuredLock, bool) {
		text, held := s.Annotations[annotation]
		return parseKuredLock(text), held
	}, Named(ref.Name))
}

// parseKuredLock reads both of kured's formats: one holder, and a list of them.
// A lock that does not parse counts as held, by an unnamed node.
func parseKuredLock(text string) (locks []model.KuredLock) {
	type holder struct {
		NodeID  string        `json:"nodeID"`
		Created time.Time     `json:"created"`
		TTL     time.Duration `json:"TTL"`
	}
	var lock struct {
		holder
		MaxOwners int      `json:"maxOwners"`
		Locks     []holder `json:"locks"`
	}
	if json.Unmarshal([]byte(text), &lock) != nil {
		return []model.KuredLock{{}}
	}
	if lock.MaxOwners == 0 && lock.Locks == nil {
		lock.Locks = []holder{lock.holder}
	}
	for _, h := range lock.Locks {
		locks = append(locks, model.KuredLock{Node: h.NodeID, Created: h.Created, TTL: h.TTL})
	}
	return locks
}
