package verdict

import (
	"github.com/zedkube/zedkube/internal/model"
	ds "github.com/zedkube/zedkube/pkg/drainstatus"
)

// Subject is the object that a blocker or a warning names.
type Subject struct {
	Kind ds.Kind
	model.Ref
	// Percent and SecondsLeft are set where progress can be measured.
	Percent     *int
	SecondsLeft int
}

// About names a namespaced object.
func About(kind ds.Kind, ref model.Ref) Subject { return Subject{Kind: kind, Ref: ref} }

// Named names something that has no namespace.
func Named(kind ds.Kind, name string) Subject { return About(kind, model.Ref{Name: name}) }

// Node names a Node.
func Node(name string) Subject { return Named(ds.KindNode, name) }

// API names the Kubernetes API.
func API() Subject { return Named(ds.KindAPI, "kubernetes") }
