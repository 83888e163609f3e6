package greentest.edits;

import com.sun.source.tree.BinaryTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.LiteralTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.UnaryTree;
import java.util.Set;
import java.util.regex.Pattern;

/** Turns {@code costly() && flag} into {@code flag && costly()}, and likewise for {@code ||}. */
final class CheapOperandFirst extends Operator {
    private static final Set<Tree.Kind> CONDITIONAL = Set.of(Tree.Kind.CONDITIONAL_AND, Tree.Kind.CONDITIONAL_OR);
    private static final Set<Tree.Kind> MAY_THROW = Set.of(Tree.Kind.DIVIDE, Tree.Kind.REMAINDER);
    /** The call may no longer be made, so it has to be one that changes nothing. Only its name can tell. */
    private static final Pattern QUERY = Pattern.compile("(is|has|can|get(?!And)|to|contains|equals|matches|startsWith|endsWith"
            + "|indexOf|compare|length|size|charAt|trim|substring|exists)([A-Z]\\w*)?");

    CheapOperandFirst(MethodBody body) {
        super(body, "put the cheap operand first");
    }

    @Override
    Rewrite rewrite(Tree tree) {
        if (!CONDITIONAL.contains(tree.getKind())) {
            return null;
        }
        Tree left = ((BinaryTree) tree).getLeftOperand();
        Tree right = ((BinaryTree) tree).getRightOperand();
        boolean applies = Call.all(body, left).count() > 0
                && Call.all(body, left).allMatch(it -> QUERY.matcher(it.name).matches())
                && body.all(IdentifierTree.class, tree).noneMatch(body::isWrite)
                && isCheap(right, left);
        if (!applies) {
            return null;
        }
        String operator = body.source.substring(body.end(left), body.start(right));
        return newRewrite(tree)
                .replace(body.start(left), body.start(left), body.text(right) + operator)
                .replace(body.end(left), body.end(right), "");
    }

    /** It cannot throw, and reads only local variables that {@code left} does not declare, so no call can change it. */
    private boolean isCheap(Tree operand, Tree left) {
        Tree tree = withoutParentheses(operand);
        if (tree instanceof UnaryTree) {
            return isCheap(((UnaryTree) tree).getExpression(), left);
        }
        if (tree instanceof BinaryTree) {
            BinaryTree binary = (BinaryTree) tree;
            boolean isNullCheck = binary.getRightOperand().getKind() == Tree.Kind.NULL_LITERAL;
            return isNullCheck
                    ? isLocal(binary.getLeftOperand(), left)
                    : !MAY_THROW.contains(tree.getKind())
                            && isCheap(binary.getLeftOperand(), left)
                            && isCheap(binary.getRightOperand(), left);
        }
        return tree instanceof LiteralTree || isLocal(tree, left) && body.type(tree).getKind().isPrimitive();
    }

    private boolean isLocal(Tree tree, Tree left) {
        return body.local(tree) != null && !body.contains(left, body.local(tree));
    }
}
