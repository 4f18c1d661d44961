package acp

import (
	"errors"
	"fmt"

	"github.com/belay/belay/policy"
)

const needsBypassFlag = "it would have to be started with --allow-client-bypass"

// clientLimits are what the host withholds from one session's client.
type clientLimits struct {
	host      *Host
	firstMode policy.Mode
}

// CheckMode keeps a client that may not loosen a session from always-approve, and within a mode that asks it nothing.
func (l clientLimits) CheckMode(mode policy.Mode) error {
	if l.host.AllowBypass || mode == l.firstMode || mode == policy.ReadOnly {
		return nil
	}
	neverAsks := l.firstMode == policy.ReadOnly || l.firstMode == policy.DontAsk
	if mode == policy.Bypass || neverAsks {
		return fmt.Errorf("this server does not let a client choose %s; %s", mode, needsBypassFlag)
	}
	return nil
}

func (l clientLimits) CheckSandboxChange() error {
	if !l.host.AllowBypass {
		return errors.New("this server does not let a client change the sandbox; " + needsBypassFlag)
	}
	return nil
}

func (l clientLimits) CheckSettingsChange() error {
	if !l.host.AllowBypass {
		return errors.New("this server does not let a client change its settings; " + needsBypassFlag)
	}
	return nil
}

func (l clientLimits) CheckPath(path string) error {
	if !l.host.Holds(path) {
		return fmt.Errorf("that file is outside the served root, %s; choose one in it", l.host.Root)
	}
	return nil
}
