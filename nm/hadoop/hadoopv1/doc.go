// Package hadoopv1 holds the messages of Hadoop's RPC protocol, as far as Plyard speaks it. It is not API.
package hadoopv1
