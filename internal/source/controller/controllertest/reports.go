package controllertest

import (
	"slices"
	"time"
)

// Report is a ZInfoDevice. Its enums are given by EVE's names, without their prefixes.
type Report struct {
	At                      time.Time
	HostName                string
	State                   string // such as ONLINE or BASEOS_UPDATING
	BootTime                time.Time
	BootReason              string // such as FIRST or FALLBACK
	BootReasonText          string
	Restarts                int
	Reboot, Shutdown, Retry int // counters
	Maintenance             bool
	RebootInProgress        bool
	Capability              int
	Software                []Software
}

// Software is a ZInfoDevSW.
type Software struct {
	Version        string
	Activated      bool
	PartitionState string
	State          string // such as INSTALLED
	Status         string // such as UPDATED or FAILED
	SubStatus      string // such as UPDATE_TESTING
	SubStatusText  string
	Percent        int // of the download
	Error          Error
}

// Download is a ZInfoContentTree.
type Download struct {
	UUID, SHA256 string
	State        string // such as DOWNLOAD_STARTED or LOADED
	Percent      int
	Error        Error
}

// Error is an ErrorInfo.
type Error struct {
	Text, RetryCondition string
	Severity             string // NOTICE, WARNING or ERROR
}

// Version returns the entry of that version, or the zero value.
func (r Report) Version(version string) Software {
	for _, s := range r.Software {
		if s.Version == version {
			return s
		}
	}
	return Software{}
}

// Confirms reports whether the device runs that version for good, and is back at work.
func (r Report) Confirms(version string) bool {
	s := r.Version(version)
	return r.State == "ONLINE" && s.Activated && s.Status == "UPDATED"
}

// Reports returns what the device has reported, the oldest first.
func (c *Controller) Reports(serial string) []Report {
	defer c.lock()()
	return slices.Clone(c.devices[serial].reports)
}

// LastReport returns the zero value if there is none.
func (c *Controller) LastReport(serial string) (last Report) {
	if reports := c.Reports(serial); len(reports) > 0 {
		last = reports[len(reports)-1]
	}
	return last
}

// Downloads returns what the device has reported of its images, the oldest first.
func (c *Controller) Downloads(serial string) []Download {
	defer c.lock()()
	return slices.Clone(c.devices[serial].downloads)
}

func decodeReport(info message) Report {
	states := map[int]string{
		1: "ONLINE", 2: "REBOOTING", 3: "MAINTENANCE_MODE", 4: "BASEOS_UPDATING", 5: "BOOTING",
		6: "PREPARING_POWEROFF", 7: "POWERING_OFF", 8: "PREPARED_POWEROFF",
	}
	reasons := map[int]string{1: "FIRST", 2: "REBOOT_CMD", 3: "UPDATE", 4: "FALLBACK", 12: "UNKNOWN", 14: "POWEROFF_CMD"}
	m := info.bytes(3)
	r := Report{
		At: decodeTime(info.bytes(6)), HostName: m.text(20), State: states[m.number(44)],
		BootTime: decodeTime(m.bytes(18)), BootReason: reasons[m.number(34)], BootReasonText: m.text(22), Restarts: m.number(25),
		Reboot: m.number(33), Shutdown: m.number(49), Retry: m.number(43),
		Maintenance: m.number(38) == 1, RebootInProgress: m.number(41) == 1, Capability: m.number(51),
	}
	for _, s := range m.list(19) {
		r.Software = append(r.Software, decodeSoftware(s))
	}
	return r
}

func decodeSoftware(m message) Software {
	statuses := map[int]string{1: "DOWNLOADING", 2: "DOWNLOAD_DONE", 3: "UPDATING", 4: "UPDATED", 5: "FALLBACK", 6: "FAILED"}
	subStatuses := map[int]string{1: "DOWNLOAD_INPROGRESS", 3: "UPDATE_INITIALIZING", 4: "UPDATE_REBOOTING", 5: "UPDATE_TESTING", 7: "UPDATE_DEFERRED"}
	return Software{
		Version: m.text(7), Activated: m.number(2) == 1, PartitionState: m.text(5), State: swState(m.number(6)),
		Status: statuses[m.number(11)], SubStatus: subStatuses[m.number(13)], SubStatusText: m.text(12),
		Percent: m.number(10), Error: decodeError(m.bytes(9)),
	}
}

func decodeDownload(m message) Download {
	return Download{UUID: m.text(1), SHA256: m.text(3), State: swState(m.number(6)), Percent: m.number(7), Error: decodeError(m.bytes(8))}
}

func swState(number int) string {
	return map[int]string{1: "INITIAL", 2: "DOWNLOAD_STARTED", 4: "DELIVERED", 5: "INSTALLED", 19: "LOADED"}[number]
}

func decodeError(m message) Error {
	severities := map[int]string{1: "NOTICE", 2: "WARNING", 3: "ERROR"}
	return Error{Text: m.text(1), Severity: severities[m.number(3)], RetryCondition: m.text(5)}
}

func decodeTime(m message) time.Time { return time.Unix(int64(m.number(1)), int64(m.number(2))) }
