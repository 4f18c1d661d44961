package sandbox

// Windows has no back end, so no plan is ever enforced.

func ownDirectory(string) bool { return false }
