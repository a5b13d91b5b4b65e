package notice

import (
	"time"

	"github.com/zedkube/zedkube/internal/model"
	"github.com/zedkube/zedkube/internal/phrase"
	"github.com/zedkube/zedkube/internal/plan/rule"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// certificateNotice is well within the last 90 days, in which any release of k3s or RKE2 renews a certificate as it starts.
const certificateNotice = 30 * 24 * time.Hour

type certificateExpiring rule.Each[rule.Subject]

// Certificates warns before the API is lost to a certificate that nobody has renewed. Its verdict has only warnings.
func (n *Notifier) Certificates() rule.Verdict {
	const restart = "k3s and RKE2 renew it when they start, so reboot each server; with kubeadm, first run kubeadm certs renew all"
	server := n.expiry(rule.API(), n.Cluster.Certificates.Server, "its certificate", restart)
	client := n.expiry(rule.Named(ds.KindFile, "kubeconfig"), n.Cluster.Certificates.Client, "its client certificate",
		"replace a copied kubeconfig with one from zedkube kubeconfig; in a server's own, "+restart)
	return rule.All(server, client)
}

func (n *Notifier) expiry(subject rule.Subject, valid model.Validity, what, remedy string) rule.Verdict {
	v := rule.Open()
	if valid.Until.IsZero() {
		return v
	}
	// One that lives for days is renewed by a program, and only late in its life.
	notice := min(certificateNotice, valid.Until.Sub(valid.From)/10)
	if early := valid.Until.Add(-notice).Sub(n.Clock.Now().Wall); early > 0 {
		n.Clock.WakeIn(min(early, certificateNotice))
		return v
	}
	v.Warn(subject, ds.ReasonCertificateExpiring, what+" is valid only until "+phrase.Time(valid.Until), remedy)
	if n.Clock.Began(certificateExpiring{Of: subject}) {
		n.Queue.Announce(model.WarningEvent(string(ds.ReasonCertificateExpiring), rule.Describe(v.Warnings()[0])+"; "+remedy).On(phrase.Time(valid.Until)))
	}
	return v
}
