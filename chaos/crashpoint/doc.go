// Package crashpoint names the moments at which a test may kill a process. It is not API.
//
// Product code calls Reach between two steps whose order matters for recovery. In an ordinary
// build the call does nothing. In a build with the tag "crashpoints", a process that reaches an
// armed point dies of SIGKILL on the spot.
package crashpoint

// DirVariable is the environment variable that names the folder of armed points. A file in it
// arms the point of the same name for one process, which removes the file as it dies.
const DirVariable = "PLYARD_CRASHPOINT_DIR"

// A Point is one named moment, such as "rm.submit.committed".
type Point string
