import { byId } from "./shared.js";

byId("print").addEventListener("click", () => print());
