package greentest.usage;

import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
import java.io.File;
import java.io.IOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.NetworkInterface;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketAddress;
import java.nio.channels.Channel;
import java.nio.channels.NetworkChannel;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;

/** Records the use of processes, servers and native code, whose own inputs the agent cannot see. */
public final class Outside {
    private static final Map<Object, String> SERVERS = Collections.synchronizedMap(new WeakHashMap<>());
    /** Connections to servers outside this JVM, each with its address as shown to the user. */
    private static final Map<Object, String> CONNECTIONS = Collections.synchronizedMap(new WeakHashMap<>());
    private static final List<Process> PROCESSES = Collections.synchronizedList(new ArrayList<>());

    private Outside() {}

    /**
     * Records each process and connection that earlier test classes have left open. A test can use one, such as a
     * pooled connection, without the agent seeing that use.
     */
    public static void noteLeftOpen() {
        for (Process process : PROCESSES.toArray(new Process[0])) {
            if (process.isAlive()) {
                UsageLog.addOnce(UsageEvent.exposure("may use a process that an earlier class left running", Scope.NONE));
            } else {
                PROCESSES.remove(process);
            }
        }
        for (Object connection : CONNECTIONS.keySet().toArray()) {
            if (isOpen(connection)) {
                UsageLog.addOnce(UsageEvent.exposure("may use an open connection to " + CONNECTIONS.get(connection), Scope.NONE));
            } else {
                CONNECTIONS.remove(connection);
            }
        }
    }

    static void starts(String program) {
        if (Callers.retainingScope() != null) {
            UsageLog.addOnce(UsageEvent.outside("starts the process " + new File(program).getName()));
        }
    }

    static void started(Process process) {
        if (Callers.retainingScope() != null) {
            PROCESSES.add(process);
        }
    }

    static void loads(Class<?> caller) {
        CodeSource source = caller == null ? null : caller.getProtectionDomain().getCodeSource();
        String origin = source == null ? "jrt:" : String.valueOf(source.getLocation());
        boolean isJdks = origin.startsWith("jrt:") || origin.contains(System.getProperty("java.home"));
        String retainedBy = isJdks ? null : Callers.retainingScope();
        if (retainedBy != null) {
            UsageLog.addOnce(UsageEvent.outside("loads native code through " + caller.getName()));
            UsageLog.addOnce(UsageEvent.exposure("may call the native code that " + caller.getName() + " has loaded", retainedBy));
        }
    }

    static void binds(Object server) {
        SERVERS.put(server, "");
    }

    static void connects(Object connection, Object first, Object second) {
        Object target = first instanceof DatagramPacket ? ((DatagramPacket) first).getSocketAddress()
                : first instanceof InetAddress ? new InetSocketAddress((InetAddress) first, (Integer) second)
                : first instanceof SocketAddress ? first : second;
        if (!(target instanceof SocketAddress) || isOwnServer((SocketAddress) target) || Callers.retainingScope() == null) {
            return;
        }
        String name = target.toString();
        if (target instanceof InetSocketAddress) {
            name = ((InetSocketAddress) target).getHostString() + ":" + ((InetSocketAddress) target).getPort();
        }
        CONNECTIONS.put(connection, name);
        UsageLog.addOnce(UsageEvent.outside("connects to " + name));
    }

    private static boolean isOwnServer(SocketAddress target) {
        for (Object server : SERVERS.keySet().toArray()) {
            try {
                SocketAddress bound = isOpen(server) ? addressOf(server) : null;
                if (target.equals(bound) || (bound != null && isSameLocalPort(target, bound))) {
                    return true;
                }
            } catch (IOException e) {
                // The server has just been closed, so skip it.
            }
        }
        return false;
    }

    private static boolean isSameLocalPort(SocketAddress target, SocketAddress bound) throws IOException {
        if (!(target instanceof InetSocketAddress && bound instanceof InetSocketAddress)) {
            return false;
        }
        InetAddress host = ((InetSocketAddress) target).getAddress();
        return ((InetSocketAddress) target).getPort() == ((InetSocketAddress) bound).getPort() && host != null
                && (host.isLoopbackAddress() || host.isAnyLocalAddress() || NetworkInterface.getByInetAddress(host) != null);
    }

    private static SocketAddress addressOf(Object server) throws IOException {
        return server instanceof ServerSocket ? ((ServerSocket) server).getLocalSocketAddress()
                : server instanceof DatagramSocket ? ((DatagramSocket) server).getLocalSocketAddress()
                : server instanceof NetworkChannel ? ((NetworkChannel) server).getLocalAddress() : null;
    }

    private static boolean isOpen(Object socket) {
        return socket instanceof Channel ? ((Channel) socket).isOpen()
                : socket instanceof ServerSocket ? !((ServerSocket) socket).isClosed()
                : socket instanceof DatagramSocket ? !((DatagramSocket) socket).isClosed()
                : socket instanceof Socket && ((Socket) socket).isConnected() && !((Socket) socket).isClosed();
    }
}
