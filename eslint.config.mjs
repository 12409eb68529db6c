import js from "@eslint/js";
import stylistic from "@stylistic/eslint-plugin";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  js.configs.recommended,
  {
    plugins: { "@stylistic": stylistic },
    rules: {
      "eqeqeq": "error",
      "no-eval": "error",
      "no-restricted-properties": ["error", ...markupSinks.map((property) => ({ property }))],
      "no-var": "error",
      "prefer-const": "error",
      "@stylistic/indent": ["error", 2],
      "@stylistic/max-len": ["error", 120],
      "@stylistic/quotes": ["error", "double"],
      "@stylistic/semi": "error",
    },
  },
  // The report's scripts are joined into one. Each names what it takes from the others, and what it gives them.
  { files: ["decoder/**"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["tests/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
