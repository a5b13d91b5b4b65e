package model

// Ref names an object. Namespace is empty for one that is cluster-scoped.
type Ref struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// Reference gives each type that embeds a Ref a way to be looked up by it.
func (r Ref) Reference() Ref { return r }
