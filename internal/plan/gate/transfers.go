package gate

import (
	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// awaitTransfer is closed while the pod copies an image or a disk. That shows no
// progress, so a drain that waits long for it steps aside. Only a deadline cuts it short.
func awaitTransfer(f *Facts, pod model.Pod) rule.Verdict {
	v := rule.Open()
	if pod.Transfer == "" || pod.Pending || pod.Terminating || f.hurries() || f.Op.Kind == ds.Rollout && !f.rolloutEvicts(pod) {
		return v
	}
	// The API does not tell a server that has a client from one that waits for one.
	message, remedy := " runs in it", "wait, or delete its DataVolume or claim"
	switch pod.Transfer {
	case model.CDIUpload:
		message += ", or it waits for a client, which it does for ever"
		remedy = "finish the upload or the clone, or delete its DataVolume or claim"
	case model.VMExport:
		message += ", or it waits for a client, also after a download"
		remedy = "delete the VirtualMachineExport, or wait for its ttlDuration, which is 2h by default"
	case model.BackingImageTransfer:
		message += ", or it waits for a client"
		remedy = "let it finish, or delete the BackingImage"
	}
	v.Wait(rule.About(ds.KindPod, pod.Ref), ds.ReasonTransferRunning, string(pod.Transfer)+message, remedy)
	return v
}
