package plan_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

func (s *site) foresee() model.Preview {
	return plan.Foresee(s.Snapshot, model.Request{Source: "cli", Operation: ds.Reboot}, s.now, nil)
}

func TestForeseeListsEachFate(t *testing.T) {
	s := newSite(t)
	s.addVM("mover")
	s.addPinnedVM("pinned")
	s.addPod("web")
	s.addPod("daemon").Role = model.Resident
	s.addVolume("copied", good(self)).Policy = "copy"
	s.addVolume("allowed", good(self)).Policy = "allow"
	preview, fates := s.foresee(), map[string]model.Fate{}
	for _, item := range preview.Items {
		fates[item.Name] = item.Fate
	}
	require.True(t, preview.Safe)
	require.Equal(t, map[string]model.Fate{"mover": model.Move, "pinned": model.Stop, "web": model.Evict, "copied": model.Copy, "allowed": model.TakeOffline}, fates)
}

func TestForeseeAgreesWithTheRealThing(t *testing.T) {
	for name, given := range map[string]func(*site){
		"nothing":         func(*site) {},
		"a sole copy":     func(s *site) { s.addVolume("db", good(self)) },
		"a rebuild":       func(s *site) { s.addVolume("db", good(self), rebuilding("n1", 5)) },
		"a pinned VM":     func(s *site) { s.addVM("vm").Migratable = false },
		"a budget":        func(s *site) { s.addPod("web"); s.addBudget("pdb", "web", 0) },
		"a peer's turn":   func(s *site) { s.peerTurn("n1", model.TurnHolding) },
		"a closed window": func(s *site) { s.addWindow("22:00", "04:00") },
		"no API":          (*site).loseAPI,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			given(s)
			preview := s.foresee()
			s.ask(ds.Reboot)
			require.Equal(t, len(s.ran()) > 0, preview.Safe)
			require.Subset(t, s.blockers(), names(preview.Blockers))
			require.Equal(t, preview.Safe, len(preview.Blockers) == 0)
		})
	}
}

func TestForeseeLeavesARequestOnTheNodeAlone(t *testing.T) {
	s := newSite(t)
	s.addVM("vm")
	s.node(self).Annotations[model.RequestAnnotation] = "cancel"
	require.Len(t, s.foresee().Items, 1)
	require.Equal(t, "cancel", s.node(self).Annotations[model.RequestAnnotation])
}
