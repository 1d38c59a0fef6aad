package server

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/cedar-engine/cedar-engine/internal/atomicfile"
	"github.com/cedar-engine/cedar-engine/service/server/config"
)

const (
	ownerFile, removedFolder = "owner.json", "removed"
	// keepRemoved lets an operator undo a removal that was a slip.
	keepRemoved = 24 * time.Hour
)

// owner says whose a tenant's folder is. A name does not, since it can pass to someone else between two readings
// of the configuration.
type owner struct {
	// Generation tells the holders of a name apart, on remote workers too. It is empty for one from before these records.
	Generation string `json:"generation"`
	// IDs are as config.Tenant.IDs last gave them.
	IDs []string `json:"ids"`
}

// is reports whether a tenant of the configuration is this one. One with no token can read nothing, so the
// question waits until it has one.
func (o owner) is(ids []string) bool {
	return len(ids) == 0 || len(o.IDs) == 0 || slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(o.IDs, id) })
}

// reconcileAccounts returns an account for each of the tenants, and retires those of the others. It must not run twice at once.
func (s *Server) reconcileAccounts(c *config.Config) map[string]*account {
	s.mu.Lock()
	accounts := maps.Clone(s.accounts)
	s.mu.Unlock()
	starting := len(accounts) == 0
	if starting {
		accounts[""] = newAccount(s, "")
	}
	for name, a := range accounts {
		if t := c.Tenants[name]; name != "" && (t == nil || a.closed.Load() || !a.owner.is(t.IDs())) {
			a.close()
			delete(accounts, name)
		}
	}
	folders, _ := os.ReadDir(s.state.path(tenantsFolder)) // A tenant's own is looked at again below.
	for _, folder := range folders {
		if c.Tenants[folder.Name()] == nil {
			_ = s.setAside(folder.Name()) // It logs, and the name's next holder tries again.
		}
	}
	for name, t := range c.Tenants {
		if accounts[name] == nil {
			accounts[name] = newAccount(s, name)
			// A server with no file has one tenant, whatever its token.
			if c.File != "" && s.claim(accounts[name], t.IDs(), starting) != nil {
				accounts[name].closed.Store(true)
				continue
			}
		}
		if a := accounts[name]; c.File != "" && len(t.IDs()) > 0 && !slices.Equal(a.owner.IDs, t.IDs()) {
			a.owner.IDs = t.IDs()
			s.saveOwner(a)
		}
	}
	return accounts
}

// close ends all that a removed tenant has running, and lets it start no more.
func (a *account) close() {
	a.closed.Store(true)
	a.server.endCalls(func(c *call) error {
		if c.account == a {
			return errRevoked
		}
		return nil
	})
	go a.retire()
}

// claim gives a new account the folder of its name if that was its own when the server last ran, and else an empty one.
func (s *Server) claim(a *account, ids []string, starting bool) error {
	folder := s.state.tenant(a.name)
	if _, err := os.Stat(folder); err == nil && starting {
		record, err := os.ReadFile(filepath.Join(folder, ownerFile))
		if errors.Is(err, fs.ErrNotExist) || err == nil && json.Unmarshal(record, &a.owner) == nil && a.owner.is(ids) {
			return nil
		}
	}
	a.owner = owner{Generation: rand.Text()}
	return s.setAside(a.name)
}

func (s *Server) saveOwner(a *account) {
	record, _ := json.Marshal(a.owner) // Strings always encode.
	folder := s.state.tenant(a.name)
	if err := errors.Join(os.MkdirAll(folder, 0o700), atomicfile.WritePrivate(filepath.Join(folder, ownerFile), record)); err != nil {
		s.log.Error("cannot note whose a tenant's folder is", "tenant", a.name, "error", err)
	}
}

// setAside moves a name's folder, if it has one, out of every tenant's reach. A process that is still ending is
// confined to the folder and not to its path, so it cannot reach the next one there.
func (s *Server) setAside(name string) error {
	if _, err := os.Lstat(s.state.tenant(name)); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var holder string
	err := os.MkdirAll(s.state.path(removedFolder), 0o700)
	if err == nil {
		holder, err = os.MkdirTemp(s.state.path(removedFolder), name+"-")
	}
	if err == nil {
		err = os.Rename(s.state.tenant(name), filepath.Join(holder, name))
	}
	if err != nil {
		s.audit.alert("tenant removed", "tenant", name, "error", err)
		return err
	}
	s.audit.record("tenant removed", "tenant", name, "files", filepath.Join(holder, name), "kept_for", keepRemoved.String())
	return nil
}

// deleteRemoved deletes the folders that have been set aside for long enough.
func (s *Server) deleteRemoved(now time.Time) {
	holders, _ := os.ReadDir(s.state.path(removedFolder)) // There may be none.
	for _, holder := range holders {
		if info, err := holder.Info(); err == nil && now.Sub(info.ModTime()) >= keepRemoved {
			folder := filepath.Join(s.state.path(removedFolder), holder.Name())
			occupied(folder) // That makes every folder writable.
			if err := os.RemoveAll(folder); err != nil {
				s.log.Error("cannot delete a removed tenant's files", "error", err)
			}
		}
	}
}
