package model

// Inhibitors is logind's last answer about the locks that would refuse the agent's reboot.
type Inhibitors struct {
	Known    bool   // logind has been asked
	Err      string // why it has not answered
	Blocking []Inhibitor
}

// Inhibitor is another program's lock against shutdowns.
type Inhibitor struct {
	Who string
	Why string
	PID int
}
