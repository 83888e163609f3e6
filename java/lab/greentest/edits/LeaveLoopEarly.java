package greentest.edits;

import com.sun.source.tree.AssignmentTree;
import com.sun.source.tree.BlockTree;
import com.sun.source.tree.ExpressionStatementTree;
import com.sun.source.tree.ForLoopTree;
import com.sun.source.tree.IdentifierTree;
import com.sun.source.tree.IfTree;
import com.sun.source.tree.LiteralTree;
import com.sun.source.tree.StatementTree;
import com.sun.source.tree.Tree;
import com.sun.source.tree.VariableTree;

/** Adds a {@code break} after {@code found = true;}, if the loop does nothing but look for a reason to set that flag. */
final class LeaveLoopEarly extends Operator {
    LeaveLoopEarly(MethodBody body) {
        super(body, "leave a loop early");
    }

    @Override
    Rewrite rewrite(Tree tree) {
        if (!(tree instanceof AssignmentTree) || !(((AssignmentTree) tree).getExpression() instanceof LiteralTree)) {
            return null;
        }
        VariableTree flag = body.local(((AssignmentTree) tree).getVariable());
        Tree statement = body.parent(tree);
        Tree loop = body.enclosing(tree, Flow::isLoop);
        if (flag == null || loop == null || body.contains(loop, flag) || !body.statements.contains(statement)) {
            return null;
        }
        boolean hasNoOtherEffect = body.all(StatementTree.class, loop).allMatch(it -> it == loop || it == statement || isPartOfSearch(it))
                && body.all(IdentifierTree.class, loop).filter(body::isWrite).allMatch(it -> body.parent(it) == tree || isOwn(it, loop))
                && Call.all(body, loop).noneMatch(Call::isGuard);
        boolean isLast = body.siblings(statement).indexOf(statement) == body.siblings(statement).size() - 1;
        return hasNoOtherEffect && isLast && body.uses(flag, loop).size() == 1 ? newRewrite(tree).addAfter(statement, "break;") : null;
    }

    private boolean isPartOfSearch(StatementTree statement) {
        boolean isUpdate = statement instanceof ExpressionStatementTree && body.parent(statement) instanceof ForLoopTree
                && ((ForLoopTree) body.parent(statement)).getUpdate().contains(statement);
        return isUpdate || statement instanceof BlockTree || statement instanceof IfTree || statement instanceof VariableTree;
    }

    private boolean isOwn(Tree use, Tree loop) {
        return body.local(use) != null && body.contains(loop, body.local(use));
    }
}
