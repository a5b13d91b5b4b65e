package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/plan/removal"
	"github.com/zedkube/zedkube/internal/site"
)

// ReleaseRisks says who holds the turn, and what can go wrong without it. The pods are those that go back to their ReplicaSets.
func ReleaseRisks(s Screen, r site.Release, pods []model.Pod) string {
	p := page{Screen: s}
	undoesMarks := r.Uncordon || len(pods) > 0
	switch {
	case r.Turn != nil:
		p.labelled(0, bold, r.Node+": ", normal, describeTurn(*r.Turn, s.Now))
	case undoesMarks && !r.Cordoned:
		p.labelled(0, bold, r.Node+": ", normal, "it has no entry in the Lease, but still has a label, a taint or a mark of zedkube's")
	case !r.Cordoned:
		p.labelled(0, bold, r.Node+": ", normal, "it is missing from a quorum group")
	default:
		p.labelled(0, bold, r.Node+": ", normal, "it has no entry in the Lease, but zedkube has cordoned it")
	}
	switch {
	case !r.Exists:
		p.paragraph(2, normal, "Its Node has been deleted.")
	case r.Turn == nil && !r.Cordoned && !undoesMarks:
		p.paragraph(2, normal, "Its Node has lost the labels of a member.")
	case r.Ready:
		p.paragraph(2, normal, "Its Node is Ready. If its agent is alive, run zedkube cancel there instead: a live agent asks for the turn again.")
	default:
		p.paragraph(2, normal, "Its Node is not Ready. It counts as unavailable, turn or no turn, until it returns or its Node is deleted. "+
			"If that leaves a quorum group with fewer than three members, they go on waiting until a new one joins, or you release it again.")
	}
	if r.Cordoned && !r.Uncordon {
		p.paragraph(2, normal, "zedkube has cordoned it. It counts as unavailable until that cordon is lifted, which --uncordon does.")
	}
	for _, pod := range pods {
		p.paragraph(2, normal, "The pod "+pod.String()+" goes back to its ReplicaSet, which then deletes it or its successor.")
	}
	freesTurn := r.Cordoned || r.Turn != nil && r.Turn.Held()
	if !freesTurn && len(r.MissingFrom) == 0 {
		p.paragraph(2, normal, "It holds no turn, so all that it loses is its place in the queue.")
		return p.String()
	}
	p.heading("Risks")
	for _, group := range r.MissingFrom {
		p.labelled(2, normal, "- ", notice, fmt.Sprintf("You accept that %s has only %s. Each may then go down, at once if it is already asked to, and %[1]s has no majority until it is back.",
			group.Name, strings.Join(group.Members, " and ")))
	}
	if len(r.MissingFrom) > 0 {
		p.labelled(2, normal, "- ", notice, "If a member does not come back, the group stays without a majority until you recover it by hand. A new member needs no release.")
	}
	if freesTurn {
		p.labelled(2, normal, "- ", notice, "Another node may go down while "+r.Node+" is down, or about to be: two nodes down at once.")
		p.labelled(2, normal, "- ", notice, "The replicas on "+r.Node+" may not have been rebuilt when the next node goes.")
	}
	if r.Uncordon {
		p.labelled(2, normal, "- ", notice, "Pods and VMs may start on "+r.Node+" just before it goes down.")
	}
	return p.String()
}

// Instruction is a step for an operator, with the commands to copy.
type Instruction struct {
	Text     string
	Commands []string
}

// Removal puts a step into words. kubectl makes a command line, for the operator's site, of its arguments.
func Removal(step removal.Step, kubectl func(arguments string) string) Instruction {
	node := strings.Join(step.Nodes, ", ")
	switch step.Action {
	case removal.JoinServer:
		return Instruction{Text: fmt.Sprintf("The cluster would end with %s. Join another server, and wait until it is Ready.", node)}
	case removal.BringBack:
		return Instruction{Text: fmt.Sprintf("Too few members of %s are up for %s to leave. Bring back %s, or first remove what is gone for good.",
			step.Group, node, strings.Join(step.Others, ", "))}
	case removal.Redirect:
		return Instruction{Text: fmt.Sprintf("If your kubeconfig, a load balancer or another node names %s as its server, point it at one that stays.", node)}
	case removal.LeaveGroup:
		return Instruction{Text: fmt.Sprintf("While %s still runs, take it out of %s, by that software's own means.", node, step.Group)}
	case removal.PreventRestart:
		return preventRestart(node, step.Program)
	case removal.AskForRemoval:
		prefix := "etcd." + cmp.Or(step.Program, "k3s") + ".cattle.io/"
		return Instruction{
			Text: fmt.Sprintf("While %s still runs, have its etcd member removed. Go on only if the wait succeeds.", node),
			Commands: []string{
				kubectl("annotate node " + node + " --overwrite " + prefix + "remove=true"),
				kubectl("wait node " + node + " --timeout=5m --for=jsonpath='{.metadata.annotations." + strings.ReplaceAll(prefix, ".", `\.`) + "removed-node-name}'"),
			},
		}
	case removal.RemoveMember:
		server := "SERVER"
		if len(step.Others) > 0 {
			server = step.Others[0]
		}
		const pki = "/etc/kubernetes/pki/etcd/"
		etcdctl := kubectl("-n kube-system exec etcd-"+server) + " -- etcdctl --cacert " + pki + "ca.crt --cert " + pki + "peer.crt --key " + pki + "peer.key"
		return Instruction{
			Text:     fmt.Sprintf("While %s still runs, remove its etcd member, if it has one. Go on only once the list no longer has it. With kubeadm, ID is the first column:", node),
			Commands: []string{etcdctl + " member list", etcdctl + " member remove ID"},
		}
	case removal.Stop:
		return Instruction{Text: fmt.Sprintf("Stop Kubernetes on %s for good, or its next start registers the Node again. With kubeadm, run kubeadm reset there.", node)}
	}
	return Instruction{Text: "Delete the Node:", Commands: []string{kubectl("delete node " + strings.Join(step.Nodes, " "))}}
}

func preventRestart(node, program string) Instruction {
	unit := "k3s"
	if program == "rke2" {
		unit = "rke2-server"
	}
	text := fmt.Sprintf("On %s, leave %s running, but keep it from starting again, since it could then rejoin etcd.", node, unit)
	if program == "" {
		text += " With RKE2, write rke2-server for k3s here, and rke2 in the next step."
	}
	folder := "/etc/systemd/system/" + unit + ".service.d"
	return Instruction{Text: text, Commands: []string{
		"mkdir -p " + folder + ` && printf '[Service]\nRestart=no\n' >` + folder + "/retired.conf",
		"systemctl daemon-reload && systemctl disable " + unit,
	}}
}
