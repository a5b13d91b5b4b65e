package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zedkube/zedkube/internal/cli/access"
	"github.com/zedkube/zedkube/internal/host"
	"github.com/zedkube/zedkube/internal/report/plain"
)

// tryTimeout is short, because a site's own address often does not answer a laptop at all.
const tryTimeout = 5 * time.Second

// KubeconfigOptions are the arguments of zedkube kubeconfig.
type KubeconfigOptions struct {
	File      string // - for standard output
	Server    string // empty for the administrator's
	Node      string // empty for the token that nodes share
	Namespace string
}

// WriteKubeconfig writes a kubeconfig that has only the agent's role.
func (a *App) WriteKubeconfig(ctx context.Context, options KubeconfigOptions) error {
	toStdout := options.File == "-"
	if !toStdout {
		if err := access.CheckReplaceable(options.File); err != nil {
			return err
		}
	}
	_, connection, err := a.connection(a.context())
	if err != nil {
		return err
	}
	adminServer, err := connection.Server()
	if err != nil {
		return err
	}
	if options.Server == "" && (access.IsLoopback(adminServer) || access.CheckServer(adminServer) != nil) {
		return UsageError("this kubeconfig's address is " + adminServer + ", which another node cannot use; give --server the address that the node should use")
	}
	server := cmp.Or(options.Server, adminServer)
	admin, err := access.NewAdmin(connection, options.Namespace)
	if err != nil {
		return err
	}
	token, err := a.agentToken(ctx, admin, options.Node)
	if err != nil {
		return err
	}
	if err := a.tryToken(ctx, token, server, adminServer); err != nil {
		return err
	}
	text, err := token.Kubeconfig(server)
	if err != nil {
		return err
	}
	if toStdout {
		_, err = a.Out.Write(text)
	} else {
		err = host.WriteDurably(options.File, text)
	}
	if err != nil {
		return err
	}
	a.remarkOnKubeconfig(fmt.Sprintf("The kubeconfig is written. To revoke it: kubectl -n %s delete secret %s", options.Namespace, token.Secret))
	return nil
}

func (a *App) agentToken(ctx context.Context, admin *access.Admin, node string) (access.Token, error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	created, err := admin.EnsureRole(ctx)
	if err != nil {
		return access.Token{}, err
	}
	if created {
		a.remarkOnKubeconfig("Created the ServiceAccount zedkube and its roles.")
	}
	return admin.Token(ctx, node)
}

// tryToken fails only if the kubeconfig is known not to work.
func (a *App) tryToken(ctx context.Context, token access.Token, server, adminServer string) error {
	const advice = "Run zedkube doctor on the node."
	if access.IsLoopback(server) && server != adminServer {
		a.remarkOnKubeconfig(server + " is the node's own address, so it was not tried. " + advice)
		return nil
	}
	limited, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	err := token.Try(limited, server)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, access.ErrNoAnswer):
		a.remarkOnKubeconfig(fmt.Sprintf("%s: %v. %s", server, err, advice))
	case err != nil:
		return fmt.Errorf("the kubeconfig would not work at %s: %w", server, err)
	}
	return nil
}

func (a *App) remarkOnKubeconfig(text string) { _, _ = fmt.Fprintln(a.ErrOut, plain.Line(text)) }
