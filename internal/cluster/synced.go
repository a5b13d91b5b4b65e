package cluster

import (
	"slices"

	"github.com/zedkube/zedkube/internal/cluster/cache"
	"github.com/zedkube/zedkube/internal/cluster/kube"
	"github.com/zedkube/zedkube/internal/model"
)

// unsynced lists those of the resources whose objects the snapshot does not know.
func unsynced(snapshot cache.Snapshot, resources []cache.Resource) (list []model.Unsynced) {
	for _, resource := range resources {
		switch state := snapshot.State(resource); {
		case state.Err != nil:
			list = append(list, model.Unsynced{Resource: resource.Name(), Err: kube.Explain(state.Err)})
		case !state.Synced:
			list = append(list, model.Unsynced{Resource: resource.Name()})
		}
	}
	return list
}

// partlyInstalled lists the missing resources of a system that has some of its CRDs,
// as during its installation. What is missing must not read as empty.
func partlyInstalled(snapshot cache.Snapshot, resources []cache.Resource) (missing []model.Unsynced) {
	anyInstalled := false
	for _, resource := range resources {
		switch state := snapshot.State(resource); {
		case state.NotInstalled:
			missing = append(missing, model.Unsynced{Resource: resource.Name(), Err: "the API does not serve it, although it serves the kinds that belong with it"})
		case state.Synced:
			anyInstalled = true
		}
	}
	if !anyInstalled {
		return nil
	}
	return missing
}

// isKnown reports whether the needed resources of a system can be relied on before the rest of it has been read.
// One that the API does not serve counts as empty only once the whole system has proved absent.
func isKnown(snapshot cache.Snapshot, system []cache.Resource, needed ...cache.Resource) bool {
	if slices.ContainsFunc(needed, func(r cache.Resource) bool { return snapshot.State(r).NotInstalled }) {
		needed = system
	}
	return len(unsynced(snapshot, needed)) == 0 && len(partlyInstalled(snapshot, system)) == 0
}
