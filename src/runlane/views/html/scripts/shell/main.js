// Where every page starts.
import { startRouter } from "./router.js";
import { followSystemTheme } from "./theme.js";

followSystemTheme();
startRouter();
