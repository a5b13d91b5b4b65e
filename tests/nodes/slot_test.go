//go:build nodes

package nodes

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zedkube/zedkube/tests/lab/guest"
)

// slot is what a guest runs, as told by the kernel and GRUB, and not by zedkube or RAUC.
type slot struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	IsGood  bool   `json:"isGood"` // GRUB would boot it again
	IsNext  bool   `json:"isNext"` // GRUB tries it first
	Boots   int    `json:"boots"`  // of the guest, from either slot
}

func bootedSlot(t *testing.T, n *guest.Node) slot {
	t.Helper()
	const script = `
		name=$(grep -Po 'rauc.slot=\K.' /proc/cmdline)
		has() { for line; do grep -q "^$line" /boot/grub/grubenv || { echo false; return; }; done; echo true; }
		printf '{"name": "%s", "version": "%s", "isGood": %s, "isNext": %s, "boots": %d}' \
			"$name" "$(</slot/os-version)" "$(has "${name}_OK=1" "${name}_TRY=0")" "$(has "ORDER=$name")" "$(wc -l </var/lib/boots)"`
	booted, ok := guest.ReadJSON[slot](n, script)
	require.True(t, ok, "%s does not tell its slot", n.Name)
	return booted
}

func (s site) bootedSlots(t *testing.T) map[*guest.Node]slot {
	t.Helper()
	all := map[*guest.Node]slot{}
	for _, n := range s.Nodes {
		all[n] = bootedSlot(t, n)
	}
	return all
}
