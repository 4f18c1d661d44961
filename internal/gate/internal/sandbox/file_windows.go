package sandbox

// Windows has no back end, so no plan is ever enforced.

func identity(string) uint64 { return 0 }

func ownDirectory(string) bool { return false }
