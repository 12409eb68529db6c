/* C++ names of every shape. It is read by the tests, and need not run. */
#include <map>
#include <string>
#include <vector>

#define NOIPA __attribute__((noipa))

namespace shapes
{
struct Square {
	int side;

	NOIPA explicit Square(int length) : side(length)
	{
	}

	NOIPA int area() const
	{
		return side * side;
	}

	NOIPA bool operator<(const Square &other) const
	{
		return side < other.side;
	}
};

NOIPA int scale(int x)
{
	return 2 * x;
}

NOIPA double scale(double x)
{
	return 2 * x;
}

template <typename T> NOIPA T twice(T x)
{
	return x + x;
}

NOIPA std::string label(int x)
{
	return std::to_string(x);
}
} // namespace shapes

NOIPA int scale(int x)
{
	return 3 * x;
}

int main(int argc, char **)
{
	std::map<std::string, std::vector<shapes::Square>> squares;

	squares[shapes::label(argc)].emplace_back(shapes::scale(argc) + scale(argc));

	const shapes::Square &first = squares.begin()->second.at(0);

	return first.area() + (first < first) + shapes::twice(argc) +
	       (int)shapes::twice(shapes::scale(1.0 * argc));
}
