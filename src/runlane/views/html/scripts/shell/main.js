// Where every page starts.
import { goLive } from "./live.js";
import { startRouter } from "./router.js";
import { isServed } from "./source.js";
import { followSystemTheme } from "./theme.js";

followSystemTheme();
startRouter();
if (isServed) goLive();
