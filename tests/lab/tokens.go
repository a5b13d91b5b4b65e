package lab

import (
	"path/filepath"

	"github.com/zedkube/zedkube/tests/lab/internal/programs"
)

// StartTokenController runs the controller that fills in the Secrets of ServiceAccounts. Few tests need it.
func (l *Lab) StartTokenController() {
	l.daemon(programs.ControllerManager, "--kubeconfig="+filepath.Join(l.Dir, "admin.kubeconfig"),
		"--leader-elect=false", "--secure-port=0", "--controllers=serviceaccount-token",
		"--service-account-private-key-file="+filepath.Join(l.Dir, "api.key"), "--root-ca-file="+filepath.Join(l.Dir, "api.crt"))
}
