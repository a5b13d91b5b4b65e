package fleetlock

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/zedkube/zedkube/internal/host/trust"
	"github.com/zedkube/zedkube/internal/model"
)

// warnFor is how long a refused call is shown. Zincati calls again sooner, so its warning stays.
const warnFor = 15 * time.Minute

// Callers admits the calls of trusted users. The protocol has no authentication, but
// the kernel knows who owns the other end of a loopback connection. The zero value
// admits root and the agent's user.
type Callers struct {
	mu     sync.Mutex // guards the fields below
	users  trust.Users
	warn   func(model.RequestList) // nil while there is no status to warn in
	expiry *time.Timer             // of the warning; nil before the first
}

// Trust replaces the trusted users, and takes back the warning.
func (c *Callers) Trust(users trust.Users) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.users = users
	if c.warn != nil {
		c.warn(model.RequestList{})
	}
}

// WarnIn has each refused call reported, as the problem of a list without requests.
func (c *Callers) WarnIn(report func(model.RequestList)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.warn = report
}

func (c *Callers) admit(r *http.Request) *failure {
	uid, err := callerUID(r)
	if err != nil {
		return fail(http.StatusServiceUnavailable, kindUnavailable, "the caller's user cannot be told: %v", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	refusal, refused := errors.AsType[*trust.Refusal](c.users.CheckPeer(uid))
	if !refused {
		return nil
	}
	if warn := c.warn; warn != nil {
		warn(model.RequestList{Problems: []model.Problem{refusal.Problem("a FleetLock call")}})
		if c.expiry == nil {
			c.expiry = time.AfterFunc(warnFor, func() { warn(model.RequestList{}) })
		}
		c.expiry.Reset(warnFor)
	}
	return fail(http.StatusForbidden, kindForbidden, "the call %v; %s", refusal, refusal.Remedy)
}

// callerUID finds the caller's socket in the kernel's tables.
func callerUID(r *http.Request) (uint32, error) {
	caller, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return 0, err
	}
	server := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, err
	}
	// An IPv6 socket can call an IPv4 address too.
	for _, table := range []func() (procfs.NetTCP, error){proc.NetTCP, proc.NetTCP6} { //nolint:staticcheck // netlink is faster, but calls are minutes apart
		sockets, err := table()
		if err != nil {
			return 0, err
		}
		for _, s := range sockets {
			// A socket that has been closed has no inode, and is listed as root's.
			if s.Inode != 0 && s.LocalAddr.Equal(caller.Addr().AsSlice()) && s.LocalPort == uint64(caller.Port()) &&
				s.RemAddr.Equal(server.IP) && s.RemPort == uint64(server.Port) {
				return uint32(s.UID), nil
			}
		}
	}
	return 0, errors.New("no process on this host has its socket open")
}
