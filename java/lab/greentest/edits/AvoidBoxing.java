package greentest.edits;

import com.sun.source.tree.AssignmentTree;
import com.sun.source.tree.BinaryTree;
import com.sun.source.tree.MemberSelectTree;
import com.sun.source.tree.MethodInvocationTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;
import java.util.Map;

/** Gives a local variable such as {@code Long sum = 0L} its primitive type, if it only ever gets primitive values. */
final class AvoidBoxing extends Operator {
    private static final Map<String, String> PRIMITIVES = Map.of(
            "Boolean", "boolean", "Byte", "byte", "Character", "char", "Short", "short",
            "Integer", "int", "Long", "long", "Float", "float", "Double", "double");

    AvoidBoxing(MethodBody body) {
        super(body, "avoid boxing");
    }

    @Override
    Rewrite rewrite(Tree tree) {
        if (!(tree instanceof VariableTree)) {
            return null;
        }
        VariableTree variable = (VariableTree) tree;
        String primitive = PRIMITIVES.get(body.type(variable).toString().replace("java.lang.", ""));
        boolean applies = primitive != null
                && !body.sharesDeclaration(variable)
                && variable.getInitializer() != null
                && isPrimitive(variable.getInitializer())
                && body.end(variable.getType()) > 0
                && body.uses(variable, body.method).stream().allMatch(this::allowsPrimitive);
        return applies ? newRewrite(variable).replace(variable.getType(), primitive) : null;
    }

    private boolean isPrimitive(Tree value) {
        return body.type(value).getKind().isPrimitive();
    }

    private boolean allowsPrimitive(Tree use) {
        Tree parent = body.parent(use);
        switch (parent.getKind()) {
            case ASSIGNMENT:
                return !body.isWrite(use) || isPrimitive(((AssignmentTree) parent).getExpression());
            case EQUAL_TO:
            case NOT_EQUAL_TO:
                return isPrimitive(((BinaryTree) parent).getLeftOperand()) || isPrimitive(((BinaryTree) parent).getRightOperand());
            case METHOD_INVOCATION:
                // `list.remove(1)` removes by position.
                return !new Call((MethodInvocationTree) parent).name.equals("remove");
            default:
                return !(parent instanceof MemberSelectTree);
        }
    }
}
