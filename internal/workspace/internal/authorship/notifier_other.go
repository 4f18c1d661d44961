//go:build !linux

package authorship

import "errors"

// notifier is never opened here: without the journal, nothing is claimed.
type notifier struct{ mostWatches int }

func openNotifier() (*notifier, error) { return nil, errors.ErrUnsupported }

func (*notifier) watch(string) (watchID, error) { return 0, errors.ErrUnsupported }

func (*notifier) watchFile(string) (watchID, error) { return 0, errors.ErrUnsupported }

func (*notifier) unwatch(watchID) {}

func (*notifier) events(func(event) bool) {}

func (*notifier) wait() bool { return false }

func (*notifier) stop() {}

func (*notifier) close() {}
