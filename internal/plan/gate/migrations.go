package gate

import (
	"strconv"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/stable"
)

// Migrations is the migrations of one VMI. Those of this operation are numbered,
// under a name that follows from the operation and the VMI, so that a creation
// whose reply was lost cannot start a second migration.
type Migrations struct {
	All    []model.Migration
	vmi    model.Ref
	prefix string
}

func newMigrations(operationID string, vmi model.VMI, all []model.Migration) Migrations {
	prefix := "zedkube-" + strconv.FormatUint(stable.Hash(operationID, vmi.UID)>>12, 36) + "-"
	return Migrations{All: all, vmi: vmi.Ref, prefix: prefix}
}

// IsOurs reports whether this operation has created the migration.
func (ms Migrations) IsOurs(m model.Migration) bool { return strings.HasPrefix(m.Name, ms.prefix) }

// InFlight returns a migration that has not ended, whoever created it.
func (ms Migrations) InFlight() (migration model.Migration, found bool) {
	for _, m := range ms.All {
		if m.InFlight() {
			return m, true
		}
	}
	return model.Migration{}, false
}

// Next is the action that creates the next migration.
func (ms Migrations) Next() model.Migrate {
	number := ms.highest(func(model.Migration) bool { return true }) + 1
	return model.Migrate{Ref: model.Ref{Namespace: ms.vmi.Namespace, Name: ms.prefix + strconv.Itoa(number)}, VMIName: ms.vmi.Name}
}

// Failures goes by the number in the name, since KubeVirt keeps only five finished migrations.
func (ms Migrations) Failures() int { return ms.highest(model.Migration.Failed) }

func (ms Migrations) highest(which func(model.Migration) bool) (highest int) {
	for _, m := range ms.All {
		number, err := strconv.Atoi(strings.TrimPrefix(m.Name, ms.prefix))
		if err == nil && ms.IsOurs(m) && which(m) {
			highest = max(highest, number)
		}
	}
	return highest
}
