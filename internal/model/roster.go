package model

import "encoding/json"

// RosterAnnotation holds the Roster that a node's agent keeps on its own Node.
const RosterAnnotation = "agent.zedkube.io/members"

// Roster has, by group, the members that a quorum group of three or more was last known to have.
// It is what remains of a member whose Node is deleted. Its JSON is a stored format.
type Roster map[string]Members

// Members has the UIDs of Nodes, by name.
type Members map[string]string

// Roster returns what the node's agent has noted. That is empty if it has noted nothing, or if the annotation is damaged.
func (n Node) Roster() (roster Roster, damaged bool) {
	text, noted := n.Annotations[RosterAnnotation]
	if noted && json.Unmarshal([]byte(text), &roster) != nil {
		return Roster{}, true
	}
	if roster == nil {
		roster = Roster{}
	}
	return roster, false
}

// Annotation returns the value of RosterAnnotation, which is empty if no group has members.
func (r Roster) Annotation() string {
	groups := Roster{}
	for group, members := range r {
		if len(members) > 0 {
			groups[group] = members
		}
	}
	if len(groups) == 0 {
		return ""
	}
	data, _ := json.Marshal(groups) // strings always encode
	return string(data)
}

// HasRetired reports whether the Node with that name and UID has finished a retirement.
func (l Lease) HasRetired(name, uid string) bool {
	retired, found := l.Retired[name]
	return found && retired == uid
}
