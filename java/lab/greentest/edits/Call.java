package greentest.edits;

import com.sun.source.tree.ExpressionTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.Tree;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The parts of a method call. */
final class Call {
    /** Tests seldom notice when a call with such a name goes missing, so no edit removes or moves one. */
    private static final Pattern GUARD = Pattern.compile(
            "(close|flush|release|dispose|shutdown|acquire|lock|unlock|tryLock|await|notify|signal"
                    + "|commit|rollback|check|require|validate|verify|ensure|assert|sanitize"
                    + "|escape|authorize|authenticate)([A-Z]\\w*)?");

    final MethodInvocationTree tree;
    /** The object or class before the dot, or null. */
    final ExpressionTree receiver;
    final String name;
    final List<? extends ExpressionTree> arguments;

    Call(MethodInvocationTree tree) {
        ExpressionTree callee = tree.getMethodSelect();
        this.tree = tree;
        receiver = callee instanceof MemberSelectTree ? ((MemberSelectTree) callee).getExpression() : null;
        name = (receiver == null ? callee : ((MemberSelectTree) callee).getIdentifier()).toString();
        arguments = tree.getArguments();
    }

    static Stream<Call> all(MethodBody body, Tree root) {
        return body.all(MethodInvocationTree.class, root).map(Call::new);
    }

    /** Whether it has a receiver, this name, and this many arguments. */
    boolean is(String wanted, int argumentCount) {
        return receiver != null && name.equals(wanted) && arguments.size() == argumentCount;
    }

    boolean isGuard() {
        return GUARD.matcher(name).matches();
    }
}
