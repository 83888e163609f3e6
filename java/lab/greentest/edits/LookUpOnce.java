package greentest.edits;

import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.LambdaExpressionTree;
import com.sun.source.tree.LiteralTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.StatementTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/**
 * Looks a key up in a map once, where {@code containsKey} or {@code get} is followed by {@code get} with the same key.
 * The result differs for a key whose value is null.
 */
final class LookUpOnce extends Operator {
    private final List<Tree> replaced = new ArrayList<>();

    LookUpOnce(MethodBody body) {
        super(body, "drop a second look-up of the same key");
    }

    @Override
    Rewrite rewrite(Tree tree) {
        if (!(tree instanceof MethodInvocationTree) || replaced.contains(tree)) {
            return null;
        }
        Call first = new Call((MethodInvocationTree) tree);
        StatementTree statement = body.statementOf(tree);
        if (!isLookUp(first) || !canMoveBefore(first, statement)) {
            return null;
        }
        List<Call> lookUps = lookUpsFrom(statement, first);
        Call get = lookUps.stream().filter(it -> it.name.equals("get")).findFirst().orElse(null);
        if (lookUps.size() < 2 || get == null || lookUps.get(0).tree != tree || !isDenotable(body.type(get.tree))) {
            return null;
        }
        Rewrite rewrite = newRewrite(tree);
        String name = newLocalName("value");
        rewrite.addBefore(statement, "final " + rewrite.typeName(body.type(get.tree)) + " " + name + " = " + body.text(get.tree) + ";");
        for (Call lookUp : lookUps) {
            replaced.add(lookUp.tree);
            Tree parent = body.parent(lookUp.tree);
            if (lookUp.name.equals("get")) {
                rewrite.replace(lookUp.tree, name);
            } else if (parent.getKind() == Tree.Kind.LOGICAL_COMPLEMENT) {
                rewrite.replace(parent, name + " == null");
            } else {
                rewrite.replace(lookUp.tree, name + " != null");
            }
        }
        return rewrite;
    }

    private boolean isLookUp(Call call) {
        return (call.is("get", 1) || call.is("containsKey", 1))
                && call.receiver instanceof IdentifierTree
                && body.isA(call.receiver, "java.util.Map")
                && (call.arguments.get(0) instanceof IdentifierTree || call.arguments.get(0) instanceof LiteralTree);
    }

    /** The call is made once for the statement, and what it names exists before the statement. */
    private boolean canMoveBefore(Call call, StatementTree statement) {
        return !Flow.isLoop(statement)
                && body.ancestors(call.tree)
                        .takeWhile(it -> it != statement)
                        .noneMatch(it -> it instanceof StatementTree || it instanceof LambdaExpressionTree)
                && body.outerLocals(call.tree).allMatch(it -> body.isInScope(it, statement));
    }

    /** The look-ups like {@code first} from this statement on, until the map or the key may have changed. */
    private List<Call> lookUpsFrom(StatementTree statement, Call first) {
        List<? extends StatementTree> siblings = body.siblings(statement);
        List<Tree> trees = new ArrayList<>();
        siblings.subList(siblings.indexOf(statement), siblings.size()).forEach(it -> body.all(Tree.class, it).forEach(trees::add));
        VariableTree key = body.local(first.arguments.get(0));
        List<Call> lookUps = new ArrayList<>();
        Set<String> names = Set.copyOf(List.of(first.receiver.toString(), first.arguments.get(0).toString()));
        for (Tree tree : trees) {
            if (tree instanceof LambdaExpressionTree || Flow.isLoop(tree)) {
                break;
            }
            Call call = tree instanceof MethodInvocationTree ? new Call((MethodInvocationTree) tree) : null;
            if (call != null && isLookUp(call) && isAlike(call, first)) {
                lookUps.add(call);
            } else if (tree instanceof IdentifierTree && names.contains(tree.toString())) {
                boolean isReadOfKey = key != null && body.local(tree) == key && !body.isWrite(tree);
                if (!isReadOfKey && lookUps.stream().noneMatch(it -> body.contains(it.tree, tree))) {
                    break;
                }
            }
        }
        return lookUps;
    }

    private static boolean isAlike(Call one, Call other) {
        return (one.receiver + " " + one.arguments).equals(other.receiver + " " + other.arguments);
    }
}
