/* Work for the compiler: loops, recursion, a switch and some floating point, without any header. */
struct sample_node {
	struct sample_node *children[2];
	long key;
	double weight;
};

struct sample_node *sample_insert(struct sample_node *root, struct sample_node *node)
{
	if (!root)
		return node;

	int side = node->key > root->key;

	root->children[side] = sample_insert(root->children[side], node);
	root->weight += node->weight * 0.5;
	return root;
}

void sample_sort(long *values, int count)
{
	for (int gap = count / 2; gap; gap /= 2) {
		for (int i = gap; i < count; i++) {
			long value = values[i];
			int j = i;

			for (; j >= gap && values[j - gap] > value; j -= gap)
				values[j] = values[j - gap];
			values[j] = value;
		}
	}
}

long sample_evaluate(const char *program, long *stack)
{
	for (int top = 0;; program++) {
		switch (*program) {
		case '0' ... '9':
			stack[top++] = *program - '0';
			break;
		case '+':
			top--;
			stack[top - 1] += stack[top];
			break;
		case '*':
			top--;
			stack[top - 1] *= stack[top];
			break;
		case 's':
			sample_sort(stack, top);
			break;
		default:
			return top ? stack[top - 1] : 0;
		}
	}
}
